"""The files at the top of the repository: the citation, the workflows, the pins and the Makefile."""

import re
import sys
import tomllib

import yaml
from book_tools import ROOT, assert_succeeded, run, tool
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bbb_experiments.presentation import credit

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def read_yaml(name):
    return yaml.safe_load((ROOT / name).read_text(encoding="utf-8"))


def requirements(extra):
    """What an extra asks for, through the other extras that it names."""
    for requirement in map(Requirement, PROJECT["optional-dependencies"][extra]):
        if requirement.name == PROJECT["name"]:
            yield from (each for other in requirement.extras for each in requirements(other))
        else:
            yield requirement


def test_the_citation_file_follows_the_official_schema():
    schema = ["--builtin-schema", "vendor.citation-file-format"]
    assert_succeeded(run(sys.executable, "-m", "check_jsonschema", *schema, "CITATION.cff", cwd=ROOT))


def test_the_title_author_and_version_are_the_same_everywhere():
    citation, config = read_yaml("CITATION.cff"), read_yaml("_config.yml")
    assert citation["title"] == config["title"] == credit.TITLE
    assert citation["authors"][0]["name"] == config["author"] == PROJECT["authors"][0]["name"] == credit.AUTHOR
    assert (citation["version"], citation["license"]) == (PROJECT["version"].partition("!")[2], PROJECT["license"])


def test_the_workflows_pass_actionlint():
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    assert workflows
    assert_succeeded(run(tool("actionlint"), *workflows, cwd=ROOT))


def test_the_pins_satisfy_the_project():
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = dict(re.match(r"(.+?)==(\S+)", line).groups() for line in lines if not line.startswith("#"))
    for requirement in [*map(Requirement, PROJECT["dependencies"]), *requirements("dev")]:
        pin = pins.get(canonicalize_name(requirement.name))
        assert pin and pin in requirement.specifier, f"{requirement} is not pinned: run `make pins`"


def test_binder_gets_a_supported_python_and_the_package():
    """Binder reads ``python=X.Y`` and no other form."""
    python, *_, pip = read_yaml("environment.yml")["dependencies"]
    assert f"Programming Language :: Python :: {python.removeprefix('python=')}" in PROJECT["classifiers"]
    assert pip == {"pip": ["--editable .[book]"]}


def test_make_test_gpu_fails_without_a_gpu(tmp_path):
    harmless = "--collect-only tests/library/test_history.py"  # if the guard were broken, the suite must not recurse
    command = [tool("make"), "test-gpu", f"PYTHON={sys.executable}", f"GPU_REPORT={tmp_path / 'report.xml'}"]
    result = run(*command, cwd=ROOT, CUDA_VISIBLE_DEVICES="", PYTEST_ADDOPTS=harmless)
    assert result.returncode != 0 and "BBB_DEVICE=cuda cannot be used" in result.stdout


def test_the_floors_admit_what_colab_has():
    colab = {"numpy": "2.1.3", "torch": "2.11.0", "jax": "0.7.2", "pandas": "2.2.3", "matplotlib": "3.10.0"}
    asked = {each.name: each.specifier for each in [*map(Requirement, PROJECT["dependencies"]), *requirements("book")]}
    assert [name for name, version in colab.items() if version not in asked[name]] == []


def test_every_supported_python_is_tested_on_github():
    tested = read_yaml(".github/workflows/book.yml")["jobs"]["test"]["strategy"]["matrix"]["python"]
    stated = [each.rpartition(" ")[2] for each in PROJECT["classifiers"] if "Python ::" in each]
    assert tested == stated == ["3.11", "3.12", "3.13"]


def test_the_workflow_tells_the_build_its_repository():
    steps = read_yaml(".github/workflows/book.yml")["jobs"]["test"]["steps"]
    (build,) = (step for step in steps if step.get("run") == "make book")
    assert build["env"] == {"BBB_GITHUB": "${{ github.repository }}"}


def test_the_experiments_extra_can_execute_a_notebook():
    assert {"papermill", "ipykernel"} <= {each.name for each in requirements("experiments")}


def test_the_cluster_extra_brings_what_the_slurm_recipe_imports():
    assert "dask-jobqueue" in {each.name for each in requirements("cluster")}
