"""The README's example learns, and its figures, verdicts and links are today's."""

import re
import shlex
import shutil
import sys
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
from book_tools import assert_succeeded, run
from sklearn.datasets import load_digits
from torch import nn

import bbb
from bbb_experiments import claims, mnist, published
from bbb_experiments.data import load_table
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.error_tables import SHORT_LABELS
from bbb_experiments.runs import runner
from bbb_experiments.workspace import Workspace

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
CONTRIBUTING = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
CLASSIFIER, TABLE, PRETRAINED = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


def executed(example, **names):
    assert len(example.splitlines()) <= 7 and not re.search(r"lr=|optim|sigma|prior", example)
    with bbb.seeded(0):
        exec(example, names)  # noqa: S102
    return SimpleNamespace(**names)


def test_the_classifier_learns():
    printed = []
    ran = executed(CLASSIFIER, print=printed.append)
    right = bbb.predict(ran.model, ran.classes, ran.x).mode == (ran.x[:, 0] * ran.x[:, 1] > 0)
    assert printed[0][0, 1] > 0.9 and right.float().mean() > 0.95


def test_the_example_for_tables_gives_honest_intervals_on_a_real_one(uci_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bbb.sklearn.check_random_state", lambda _: np.random.RandomState(0))
    for part, rows in zip(("train", "test"), load_table("concrete", uci_data.parent).split(0), strict=True):
        pd.DataFrame(rows).to_csv(f"{part}.csv", index=False)
    ran = executed(TABLE)
    targets = ran.test.iloc[:, -1]
    assert 0.8 <= targets.between(ran.low, ran.high).mean() <= 0.97
    assert ran.predictive.log_prob(targets).mean() > -3.25


def test_the_pretrained_example_fine_tunes_a_small_network_in_the_resnets_place(monkeypatch):
    x, y = map(torch.as_tensor, load_digits(return_X_y=True))
    x = x.float() / 16

    def create_model(name, pretrained, num_classes):
        body = nn.Sequential(nn.Linear(64, 256), nn.ReLU())
        bbb.fit(
            nn.Sequential(body, nn.Linear(256, 10)), bbb.CategoricalLikelihood(), (x[:600], y[:600]), 60, progress=False
        )
        return nn.Sequential(OrderedDict(body=body, fc=nn.Linear(256, num_classes)))

    monkeypatch.setitem(sys.modules, "timm", SimpleNamespace(create_model=create_model))
    ran = executed(PRETRAINED, images=x[300:], labels=y[300:], new_images=x[:300])
    assert (ran.probabilities.argmax(1) == y[:300]).float().mean() > 0.9


def test_the_count_of_verdicts_is_that_of_the_shipped_records(tmp_path):
    verdicts = [each.verdict for each in claims.judge(Workspace.open("recorded", tmp_path))]
    whole, partly, failed = map(verdicts.count, ("reproduced", "partly", "not reproduced"))
    assert f"paper's {len(verdicts)} claims, {whole} are reproduced, {partly} partly, and {failed} not." in README


def test_the_headline_errors_are_the_papers_and_the_records():
    networks = statistics.seeds_by_row([runner.shipped_record(run) for run in mnist.plan("paper")])
    paper = {row: errors[1200] for row, errors in published.TABLE1.items()}
    for row, seeds in networks.items():
        assert (
            f"| {SHORT_LABELS[row]} | {paper[seeds[0].settings['method']]:.2f} | {statistics.mean(seeds):.2f} |"
            in README
        )
    pruned = statistics.mean_pruned_errors(networks["five-draws"])
    for share in 0.95, 0.98:
        assert f"{share:.0%} of the weights removed | {published.TABLE2[share]:.2f} | {pruned[share]:.2f} |" in README
    assert f"after the last epoch | {published.TABLE2[0]:.2f} | {pruned[0]:.2f} |" in README


def test_an_experiment_can_be_added_as_it_says(tmp_path):
    package = shutil.copytree(ROOT / "book/bbb_experiments", tmp_path / "bbb_experiments")
    [code], [line] = (
        re.findall(r"```py\n(.*?)```", CONTRIBUTING, re.DOTALL),
        re.findall(r'`("toy": .*,)`', CONTRIBUTING),
    )
    (package / "toy").mkdir()
    (package / "toy/__init__.py").write_text(code)
    registry = package / "registry.py"
    registry.write_text(registry.read_text().replace("EXPERIMENTS = {", "EXPERIMENTS = {" + line))
    commands = [*map(shlex.split, re.findall(r"^\.venv/bin/bbb-reproduce (.*)", CONTRIBUTING, re.MULTILINE))]
    in_turn = f"from bbb_experiments.cli import main; assert not any(map(main, {commands}))"
    assert_succeeded(result := run(sys.executable, "-c", in_turn, cwd=tmp_path))
    assert "Records: 3 passed." in result.stdout
    assert len((tmp_path / "bbb-results/losses.csv").read_text().splitlines()) == 4


def test_every_link_leads_to_a_file():
    links = re.findall(r"\]\(([^)]+)\)", README + CONTRIBUTING)
    assert links and [link for link in links if not (ROOT / link).is_file()] == []
