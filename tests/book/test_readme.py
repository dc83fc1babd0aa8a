"""The README's example learns, and its figures, verdicts and links are today's."""

import math
import re
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from book_tools import assert_succeeded, run

import bbb
from bbb_experiments import calibration, claims, mnist, published
from bbb_experiments.calibration.comparison import Comparison
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.error_tables import SHORT_LABELS
from bbb_experiments.runs import runner
from bbb_experiments.workspace import Workspace

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
FIRST_EXAMPLE, TABLE_EXAMPLE = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


def test_the_example_learns():
    example, printed = FIRST_EXAMPLE, []
    with bbb.seeded(0):
        exec(example, names := {"print": printed.append})  # noqa: S102
        x = names["x"]
        classes = bbb.predict(names["classifier"], names["categorical"], x).mode
        values = bbb.predict(names["regressor"], names["gaussian"], x).mean[:, 0]
    assert len(example.splitlines()) <= 10
    assert printed[0][0, 1] > 0.9 and printed[1].item() == pytest.approx(math.sin(1), abs=0.15)
    assert (classes == (x[:, 0] * x[:, 1] > 0)).float().mean() > 0.95
    assert (values - x[:, 0].sin()).std() < 0.15


@pytest.mark.parametrize(("name", "least"), [("concrete", -3.2), ("yacht", -1.2)])
def test_the_example_for_tables_gives_honest_intervals_on_real_ones(name, least, uci_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, covered, log_likelihoods = pd.DataFrame(np.loadtxt(uci_data / name / "data.txt")), [], []
    for split in range(3):
        for part in "train", "test":
            table.iloc[np.loadtxt(uci_data / name / f"index_{part}_{split}.txt", int)].to_csv(
                f"{part}.csv", index=False
            )
        with bbb.seeded(split), warnings.catch_warnings(action="error", category=bbb.FitWarning):
            exec(TABLE_EXAMPLE, names := {})  # noqa: S102
        targets, (low, high) = names["test"].iloc[:, -1], (names[end][:, 0].numpy() for end in ("low", "high"))
        covered += list((low <= targets) & (targets <= high))
        standardised = names["predictive"].log_prob(names["y_test"]).mean().item()
        log_likelihoods.append(standardised - math.log(names["sd"].iloc[-1]))
    assert len([line for line in TABLE_EXAMPLE.splitlines() if line]) <= 10
    assert np.mean(covered) >= 0.8 and np.mean(log_likelihoods) >= least


def test_the_count_of_verdicts_is_that_of_the_shipped_records(tmp_path):
    verdicts = [each.verdict for each in claims.judge(Workspace.open("recorded", tmp_path))]
    whole, partly, failed = map(verdicts.count, ("reproduced", "partly", "not reproduced"))
    assert f"paper's {len(verdicts)} claims, {whole} are reproduced, {partly} partly, and {failed} not." in README


def test_the_headline_errors_are_the_papers_and_the_records():
    networks = statistics.seeds_by_row([runner.shipped_record(run) for run in mnist.plan("paper")])
    for row, paper in published.TABLE1.items():
        seeds = networks[row]
        assert f"| {SHORT_LABELS[row]} | {paper[1200]:.2f} | {statistics.mean(seeds):.2f} | {len(seeds)} |" in README
    seeds = networks["mixture"]
    pruned = statistics.mean_pruned_errors(seeds)
    assert f"removed | {published.TABLE2[0.98]:.2f} | {pruned[0.98]:.2f} | {len(seeds)} |" in README
    assert f"miss {pruned[0]:.2f}% when whole" in README


def test_the_standing_against_monte_carlo_dropout_is_the_records():
    comparison = Comparison(runner.shipped_record(*calibration.plan("paper")))
    measures = "log_loss", "rotated_calibration_error", "auroc"
    assert [comparison.standing(each, "bayesian", "mc-dropout") for each in measures] == ["unclear", "worse", "worse"]


def test_an_experiment_can_be_added_as_it_says(tmp_path):
    package = shutil.copytree(ROOT / "book/bbb_experiments", tmp_path / "bbb_experiments")
    [code], [line] = re.findall(r"```py\n(.*?)```", README, re.DOTALL), re.findall(r'`("toy": .*,)`', README)
    (package / "toy").mkdir()
    (package / "toy/__init__.py").write_text(code)
    registry = package / "registry.py"
    registry.write_text(registry.read_text().replace("EXPERIMENTS = {", "EXPERIMENTS = {" + line))
    for arguments in re.findall(r"^\.venv/bin/bbb-reproduce (.*)", README, re.MULTILINE):
        result = run(sys.executable, "-m", "bbb_experiments.cli", *shlex.split(arguments), cwd=tmp_path)
        assert_succeeded(result)
    assert "Records: 3 passed." in result.stdout
    assert len((tmp_path / "bbb-results/losses.csv").read_text().splitlines()) == 4


def test_every_link_leads_to_a_file():
    links = re.findall(r"\]\(([^)]+)\)", README)
    assert links and [link for link in links if not (ROOT / link).is_file()] == []
