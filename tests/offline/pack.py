"""Fills ``bundle/`` with what ``run.py`` needs on a machine with no network: wheels, data, and the name of the commit.

That machine must have torch, torchvision, NumPy, SciPy, pandas, Matplotlib, scikit-learn and NumPyro, which are too large to carry.
"""

import argparse
import json
import shutil
import subprocess
import sys
from importlib.metadata import version

from run import BUNDLE, ROOT, code_digest

from bbb_experiments.data.catalogue import MNIST, MUSHROOM
from bbb_experiments.data.places import obtain
from bbb_experiments.runs import provenance

TOOLS = ["papermill", "nbval", "ipykernel", "pytest", "hypothesis"]
OF_THE_EXPERIMENTS = ["latex2mathml", "mdit-py-plugins", "pooch", "pylatexenc", "safetensors", "tabulate"]
ON_TORCH = ["ivon-opt", "lightning-utilities", "torchmetrics"]  # packed without what they depend on
UNUSED = ["debugpy", "jedi", "parso"]  # large, and only for a person at the keyboard


def wheels(python):
    options = ["--quiet", "--only-binary=:all:", "--python-version", python, "--constraint", ROOT / "requirements.txt"]
    options += [f"--platform=manylinux{tag}_x86_64" for tag in ("_2_28", "_2_26", "_2_17", "2014", "1")]
    command = [sys.executable, "-m", "pip", "download", "--dest", BUNDLE / "wheels", *options]
    subprocess.run([*command, *TOOLS, *OF_THE_EXPERIMENTS], check=True)
    subprocess.run([*command, "--no-deps", *ON_TORCH], check=True)
    for path in [path for name in UNUSED for path in BUNDLE.glob(f"wheels/{name}-*")]:
        path.unlink()


def data():
    for data_set in MNIST, MUSHROOM:
        (folder := BUNDLE / "data" / data_set.subfolders[0]).mkdir(parents=True, exist_ok=True)
        for path in obtain(data_set, None).values():
            shutil.copyfile(path, folder / path.name)


def identity(commit):
    """What pip would leave after installing this commit, so that the records name it where there is no git."""
    (folder := BUNDLE / f"bbb-{version('bbb')}.dist-info").mkdir(parents=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: bbb\nVersion: {version('bbb')}\n")
    (folder / "direct_url.json").write_text(json.dumps({"vcs_info": {"commit_id": commit}}))
    (BUNDLE / "code.sha256").write_text(code_digest())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="3.12", help="the other machine's version (default: 3.12)")
    python = parser.parse_args().python
    if subprocess.check_output(["git", "status", "--porcelain"], cwd=ROOT):
        sys.exit("error: the records will name this commit, so commit your changes first")
    shutil.rmtree(BUNDLE, ignore_errors=True)
    wheels(python)
    data()
    identity(provenance.commit())
    size = sum(path.stat().st_size for path in BUNDLE.rglob("*") if path.is_file())
    print(
        f"bundle/ holds {size / 2**20:.0f} MiB. Copy it with the repository's files, and run: python3 tests/offline/run.py"
    )
