"""Every chapter, executed. On a GPU the outputs differ from the committed ones, so the cells' assertions hold them."""

import pytest
from book_tools import ROOT, assert_succeeded, code_cells, every_chapter, nbval, papermill, uses_the_experiments

from bbb_experiments.config import switch
from bbb_experiments.data import locate

BRIEFLY = {"PYTHONSTARTUP": ROOT / "tests" / "book" / "briefly_on_stand_in.py"}
DRAWING_ONCE = {"PYTHONSTARTUP": ROOT / "tests" / "book" / "drawing_once.py"}


@pytest.fixture(scope="module")
def data_variables(request, any_data, device):
    """The variables that give a chapter all three data sets: on a GPU the real ones if it can, or else generated ones."""
    strict = {"PYTHONWARNINGS": "error:bbb cannot capture,error:bbb's fused step failed"}  # no quiet fallback on a GPU
    if device.type != "cpu":
        if switch("BBB_REQUIRE_DATA"):
            request.getfixturevalue("real_fashion")
        if locate("fashion-mnist", any_data):
            return strict | {"BBB_DATA": any_data}
    return strict | {"BBB_DATA": request.getfixturevalue("generated_data"), "BBB_ALLOW_OTHER_DATA": 1}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Each tool has one output folder for all the chapters, so that it trains each run once."""
    return tmp_path_factory.mktemp("chapters")


@every_chapter
def test_papermill_runs_it_in_smoke_from_another_folder(chapter, data_variables, device, out, tmp_path):
    """On the GPU, or else on the stand-in for one. The CPU has its turn under nbval."""
    name, variables = ("standin", BRIEFLY) if device.type == "cpu" else (device, {})
    parameters = {"profile": "smoke", "device": name, "out": out / "papermill"}
    assert_succeeded(papermill(chapter, tmp_path, parameters, BBB_AS_PUBLISHED=1, **data_variables, **variables))
    outputs = [output for cell in code_cells(tmp_path / "executed.ipynb") for output in cell.outputs]
    said = [output.get("data", {}).get("text/plain") for output in outputs]
    assert ("Profile: smoke" in said) == uses_the_experiments(chapter)
    assert [path.name for path in tmp_path.iterdir()] == ["executed.ipynb"], "it wrote outside its output folder"


@every_chapter
def test_nbval_passes_it(chapter, data_variables, device, out):
    """On the CPU: strictly, under ``recorded``, with no data. On a GPU: under ``smoke``."""
    if device.type == "cpu":
        variables = {"BBB_PROFILE": "recorded", "BBB_CACHE": out / "empty-cache", "BBB_ALLOW_OTHER_DATA": 0}
        variables |= DRAWING_ONCE
    else:
        variables = {"BBB_PROFILE": "smoke", **data_variables}
    assert_succeeded(
        nbval(chapter, strict=device.type == "cpu", BBB_OUT=out / "nbval", BBB_AS_PUBLISHED=1, **variables)
    )
