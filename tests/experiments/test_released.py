"""What was released keeps working: its names, its notebooks' imports, its way to add an experiment, and its keys.

The lists in ``fixtures/released`` were read from the released commit, 5615361, and never change.
"""

from dataclasses import dataclass, replace
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from bbb_experiments.experiment import Run, Settings, settings_of
from bbb_experiments.records import SHIPPED, Record

from bbb_experiments import runner
from bbb_experiments.regression import Regression
from bbb_experiments.workspace import Workspace

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
NAMES = {module: names for module, *names in map(str.split, (RELEASED / "names.txt").read_text().splitlines())}
# The inner parts of the downloader that Pooch has replaced, and of its way to write a file.
WITHDRAWN = {"receive", "TRANSFER_SECONDS", "torchvision_mirrors", "draft_of", "flush_to_disk"}


@pytest.mark.parametrize("module", NAMES)
def test_every_public_name_is_where_it_was(module):
    imported = import_module(module)
    for name in set(NAMES[module]) - WITHDRAWN:
        attrgetter(name)(imported)


def test_the_notebooks_imports_still_work():
    lines = (RELEASED / "notebook-imports.txt").read_text().splitlines()
    exec("\n".join(lines), found := {})  # noqa: S102
    assert {line.split()[-1] for line in lines} <= found.keys()


def test_every_record_is_found_from_its_settings_under_its_key():
    for key in (RELEASED / "keys.txt").read_text().split():
        assert runner.shipped_path(settings_of(Record.load(next(SHIPPED.rglob(f"{key}.json"))))).stem == key


def test_settings_that_run_themselves_need_no_registry(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Mine(Settings):
        experiment, algorithm = "mine", 1

        def run(self, run):
            return {"draws": np.arange(3)}

        def summarise(self, arrays):
            return {"total": arrays["draws"].sum()}

        def noise(self, workspace):
            return "numpy"

    (record,) = Workspace.open("smoke", tmp_path).train([Mine()])
    assert (record.summary, record.noise) == ({"total": 3}, "numpy")


def test_a_moved_module_is_the_same_under_both_paths():
    assert runner is import_module("bbb_experiments.runs.runner") and not hasattr(runner, "no_such_name")


def test_a_subclass_may_build_on_an_experiments_methods(tmp_path):
    class Longer(Regression):
        def run(self, run):
            return super().run(run) | {"work": np.array(self.work())}

        def work(self):
            return 2 * super().work()

    small, workspace = {"units": 4, "epochs": 2, "draws": 2}, Workspace.open("smoke", tmp_path, device="cpu")
    plain = replace(workspace, fused=False)
    (record,) = plain.train([Longer(**small)])
    assert record.arrays["work"] == 2 * Regression(**small).work()
    assert record.noise == Regression().noise(plain) == "torch-cpu"
    np.testing.assert_array_equal(record.arrays["nll"], Regression(**small).opening(Run(plain))["nll"])
