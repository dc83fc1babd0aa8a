"""``bbb-reproduce verify`` passes sound records, and fails on every way in which one can go stale."""

import math
import sys
from dataclasses import replace

import numpy as np
import pytest
import toy_experiment
from toy_experiment import Toy, command_fixture, make, workspace_fixture  # noqa: F401

import bbb
from bbb_experiments.mnist import Mnist
from bbb_experiments.records import SHIPPED, load_all
from bbb_experiments.runs import runner
from bbb_experiments.runs.verify import gap, verify


@pytest.fixture
def record(workspace):
    record = make(Toy(), workspace)
    record.save(runner.SHIPPED)
    return record


def test_a_sound_record_passes_and_the_tolerance_is_stated(command, record):
    first, last = command("verify", "--strict").splitlines()
    assert first.split()[:2] == ["passed", record.key] and first.endswith("largest gap 0, in path; tolerance 0.0001")
    assert last == "Records: 1 passed."


def test_altered_numbers_fail_unless_within_the_experiments_tolerance(command, record, monkeypatch):
    record.arrays["path"][1] += 0.002
    record.save(runner.SHIPPED)
    assert "largest gap 0.0002, in path" in command("verify", status=1)
    monkeypatch.setattr(Toy, "tolerance", 1e-3)
    assert "1 passed" in command("verify")


def test_altered_code_fails(command, record, monkeypatch):
    run = toy_experiment.run
    monkeypatch.setattr(toy_experiment, "run", lambda toy, *rest: run(toy.replace(lr=toy.lr * 1.01), *rest))
    assert "1 FAILED" in command("verify", status=1)


def test_code_that_now_diverges_fails(command, record, monkeypatch):
    def diverge(settings, run):
        raise bbb.DivergenceError("the loss became nan")

    monkeypatch.setattr(toy_experiment, "run", diverge)
    assert "it diverges now" in command("verify", status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: {"summary": record.summary | {"val_error": 0.01}}, "val_error is 0.01"),
        (lambda record: {"summary": record.summary | {"boast": 1}}, "boast is 1"),
        (lambda record: {"summary": {}}, "test_error is absent"),
        (lambda record: {"arrays": {"path": record.arrays["path"][:-1]}}, "raw outcomes give"),
        (lambda record: {"arrays": {}}, "cannot be recomputed"),
        (lambda record: {"algorithm": 0}, "stale"),
        (lambda record: {"settings": {"seed": 0, "lr": 0.1}}, "stale"),
        (lambda record: {"settings": record.settings | {"momentum": 0.9}}, "no setting 'momentum'"),
    ],
)
def test_a_wrong_summary_or_a_stale_record_fails_even_outside_the_sample(command, record, change, message):
    replace(record, **change(record)).save(runner.SHIPPED)
    assert message in command("verify", "--sample", 0, status=1)


def test_a_damaged_record_fails_and_the_others_are_still_checked(command, workspace, record):
    (path := make(Toy(seed=1), workspace).save(runner.SHIPPED)).write_text("{")
    printed = command("verify", status=1)
    assert f"{path} is damaged" in printed and "1 FAILED, 1 passed" in printed


@pytest.mark.parametrize("change", [{"noise": "threefry"}, {"data": "other"}])
def test_other_noise_or_data_is_not_comparable(command, workspace, change):
    make(Toy(), workspace, **change).save(runner.SHIPPED)
    printed = command("verify")
    assert "1 not comparable" in printed and "passed" not in printed
    command("verify", "--strict", status=1)


def test_across_devices_only_what_the_twins_share_is_compared(workspace, any_data, kernel):
    """The record is made on the CPU. With no GPU to replay it on, it is passed off as one from a GPU."""
    here = replace(workspace, data=any_data)
    noise = "threefry-cuda" if here.device == "cpu" else "threefry"

    def finding(altered, **own):
        record = make(Mnist(units=8, epochs=2, train_size=200, test=False, **own), replace(here, device="cpu"))
        record.arrays[altered][0] *= 2
        return str(*verify([replace(record, noise=noise)], here))

    assert (unshared := finding("kl")).startswith("passed") and "share only first_costs and nll" in unshared
    assert finding("nll").startswith("FAILED") and finding("first_costs").startswith("FAILED")
    assert finding("kl", sampling="local").startswith("not comparable")


def test_a_record_of_the_plain_step_is_redone_with_the_plain_step(command, record, monkeypatch):
    monkeypatch.setattr(Toy, "kernels", lambda self: ("c",))
    assert "1 passed" in command("verify")


def test_what_cannot_be_redone_has_only_its_summary_checked(command, workspace, record, monkeypatch):
    make(Toy(lr=3), workspace).save(runner.SHIPPED)
    monkeypatch.setattr(toy_experiment, "replay", lambda settings, run: {})
    assert "Records: 2 summary only." in command("verify", "--strict")


def test_without_its_extra_an_experiment_has_only_its_summary_checked(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "bbb_experiments.nuts.sampler", raising=False)
    key = next(record.key for record in load_all(SHIPPED, "nuts") if record.settings["method"] == "nuts")
    line, total = command("verify", key, "--records", SHIPPED, "--strict").splitlines()
    assert total == "Records: 1 summary only." and 'pip install ".[nuts]"' in line


def test_a_sample_is_repeatable_and_follows_its_seed(command, workspace):
    for seed in range(8):
        make(Toy(seed=seed), workspace).save(runner.SHIPPED)
    printed = command("verify", "--sample", 2)
    assert "2 passed, 6 summary only" in printed and len(printed.splitlines()) == 3
    assert command("verify", "--sample", 2) == printed != command("verify", "--sample", 2, "--seed", 1)


def test_records_are_chosen_by_experiment_key_or_folder(command, workspace, record):
    replace(record, experiment="other").save(runner.SHIPPED)
    other = make(Toy(seed=1), workspace)
    other.save(runner.SHIPPED)
    other.save(workspace.out)
    assert "Records: 2 passed." in command("verify", "toy")
    assert record.key not in command("verify", other.key) + command("verify", "--records", workspace.out)
    assert "'tyo'" in command("verify", "tyo", status=2)


def test_having_nothing_to_verify_is_not_a_pass(command):
    assert "there is no record" in command("verify", status=2)


@pytest.mark.parametrize(
    ("held", "fresh", "expected"),
    [
        ([[1, -4, 9], [9, 9, 9]], [[2, -4]], 0.25),
        ([0, 0], [0], 0),
        ([0, 0], [1e-9], math.inf),
        ([np.nan, np.inf, 2], [np.nan, np.inf, 3], 0.5),
        ([1, 2], [1, np.nan], math.inf),
        ([np.nan, 2], [1, 2], math.inf),
        (np.uint8([4, 3]), np.uint8([4, 2]), 0.25),
        ([True, False], [True, True], 1),
        (2.0, 3.0, 0.5),
        ([1], [1, 1], math.inf),
        ([1], [[1]], math.inf),
        ([1], [], math.inf),
        (None, [1], math.inf),
    ],
)
def test_the_gap_between_an_opening_and_a_record(held, fresh, expected):
    assert gap(None if held is None else np.asarray(held), np.asarray(fresh)) == expected
