"""Each claim's rule, on made-up records that meet both of its conditions, the main one alone, and neither."""

import json

import numpy as np
import pytest
from scipy import stats

from bbb_experiments import claims, published
from bbb_experiments.claims.catalogue import CLAIMS
from bbb_experiments.claims.verdicts import NOT_REPRODUCED, NOT_RUN, PARTLY, REPRODUCED, decide
from bbb_experiments.cli import main
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.runs import Record, runner
from bbb_experiments.workspace import Workspace

BY_ID = {claim.id: claim for claim in CLAIMS}


def record(settings, summary=None, **arrays):
    identity = settings.to_dict(), runner.canonical_checksum(settings), "threefry", settings.algorithm
    return Record(
        settings.experiment, *identity, summary or {}, {}, {name: np.asarray(a) for name, a in arrays.items()}
    )


def errors(**changed):
    """The paper's Table 1, but for these rows. A network misses all the images that a better one misses."""

    def make(run):
        error = dict(zip(published.WIDTHS, changed.get(run.row, published.TABLE1[run.row].values()), strict=True))[
            run.units
        ]
        missed = np.arange(10_000) < round(100 * error)
        return record(run, {"test_error": error}, labels=np.zeros(10_000), best_predicted=missed)

    return make


def curves(mixture_end=1.3, sgd_end=1.9, sgd_slow=False):
    knots = {"mixture": (30, 1.4, mixture_end), "dropout": (20, 1.5, 1.4), "sgd": (40 if sgd_slow else 5, 1.6, sgd_end)}
    epochs = np.arange(600)
    return lambda run: record(
        run,
        test_error=np.interp(
            epochs, [0, knots[run.row][0], 100, 200, 500], [9, 2.4, *[knots[run.row][1]] * 2, knots[run.row][2]]
        )
        / 100,
    )


def spreads(**std):
    return lambda run: record(run, weight_std=std[run.row])


def modes(*parts):
    density = sum(share * stats.norm.pdf(statistics.centres(SNR_EDGES), centre, 0.2) for share, centre in parts)
    return lambda run: record(run, snr_counts=(1e5 * density).astype(int))


def pruning(*percent):
    return lambda run: record(run, fractions=[0, 0.75, 0.95, 0.98], pruned_snr=np.array(percent) / 100)


def bands(**ratios):
    return lambda run: record(run, {"band_ratio": ratios[run.method][run.seed]})


def regrets(*means):
    names = "thompson", "greedy", "epsilon-1", "epsilon-5"
    return lambda run: record(
        run, {"regret": means[names.index(run.name)] + 900 * (run.seed - 2) * (run.name == "greedy")}
    )


def each_seed(name, *values):
    return lambda run: record(run, {name: values[run.seed]})


CASES = [
    ("table1", errors(), REPRODUCED),
    ("table1", errors(mixture=(1.51, 1.49, 1.47), sgd=(2.08, 2.09, 2.13)), REPRODUCED),
    ("table1", errors(gaussian=(1.82, 2.25, 2.04)), PARTLY),
    ("table1", errors(mixture=(1.36, 1.34, 1.48)), NOT_REPRODUCED),
    ("like-dropout", errors(), REPRODUCED),
    ("like-dropout", errors(mixture=(1.36, 1.34, 1.56)), PARTLY),
    ("like-dropout", errors(mixture=(1.62, 1.44, 1.47)), NOT_REPRODUCED),
    ("beats-sgd", errors(), REPRODUCED),
    ("beats-sgd", errors(sgd=(1.83, 1.37, 1.88)), PARTLY),
    ("beats-sgd", errors(sgd=(1.83, 1.34, 1.88)), NOT_REPRODUCED),
    ("mixture-helps", errors(), REPRODUCED),
    ("mixture-helps", errors(gaussian=(1.82, 1.99, 1.33)), PARTLY),
    ("mixture-helps", errors(gaussian=(1.30, 1.99, 2.04)), NOT_REPRODUCED),
    ("figure2", curves(), REPRODUCED),
    ("figure2", curves(sgd_end=1.69), PARTLY),
    ("figure2", curves(sgd_slow=True), PARTLY),
    ("figure2", curves(mixture_end=1.41), NOT_REPRODUCED),
    ("figure3", spreads(mixture=3, dropout=2, sgd=1), REPRODUCED),
    ("figure3", spreads(mixture=3, dropout=1, sgd=2), PARTLY),
    ("figure3", spreads(mixture=2, dropout=1, sgd=3), NOT_REPRODUCED),
    ("figure4", modes((0.75, -1), (0.25, 0.5)), REPRODUCED),
    ("figure4", modes((0.1, -1), (0.9, 0.5)), PARTLY),
    ("figure4", modes((0.5, 0), (0.5, 0.5)), NOT_REPRODUCED),
    ("figure4", modes((1, 0), (0.001, -5)), NOT_REPRODUCED),
    ("table2", pruning(1.55, 1.65, 1.70, 1.85), REPRODUCED),
    ("table2", pruning(1.24, 1.35, 1.29, 1.39), PARTLY),
    ("table2", pruning(1.24, 1.24, 1.29, 1.55), PARTLY),
    ("table2", pruning(1.24, 1.24, 1.40, 1.40), NOT_REPRODUCED),
    ("table2", pruning(1.56, 1.56, 1.56, 1.56), NOT_REPRODUCED),
    ("figure5", bands(mixture=[2] * 5, ordinary=[1] * 5), REPRODUCED),
    ("figure5", bands(mixture=[2] * 5, ordinary=[1, 1, 1, 1, 3]), PARTLY),
    ("figure5", bands(mixture=[9, 9, 9, 9, 1.9], ordinary=[1] * 5), NOT_REPRODUCED),
    ("figure6", regrets(2000, 3000, 4000, 13000), REPRODUCED),
    ("figure6", regrets(2000, 14000, 4000, 13000), PARTLY),
    ("figure6", regrets(3001, 3000, 4000, 13000), NOT_REPRODUCED),
    ("flat-regret", each_seed("late_rate", 0.05, 0, 0, 0, 0), REPRODUCED),
    ("flat-regret", each_seed("late_rate", *[0.05] * 5), PARTLY),
    ("flat-regret", each_seed("late_rate", 0.3, 0, 0, 0, 0), NOT_REPRODUCED),
    ("greedy-stalls", each_seed("early_share_eaten", 0, 0, 0.04, 0.5, 0.5), REPRODUCED),
    ("greedy-stalls", each_seed("early_share_eaten", 0, 0, 0.5, 0.5, 0.5), PARTLY),
    ("greedy-stalls", each_seed("early_share_eaten", *[0.05] * 5), NOT_REPRODUCED),
]


@pytest.mark.parametrize(("name", "make", "expected"), CASES)
def test_each_rule(name, make, expected):
    verdict = decide(BY_ID[name], [make(run) for run in BY_ID[name].needs()])
    assert verdict.verdict == expected
    assert verdict.ours.endswith(("(Adam)", "(plain gradient descent)", "(Adam and plain gradient descent)"))


@pytest.mark.parametrize(
    ("fused", "plain", "expected"), [(2.5, 2.5, REPRODUCED), (1, 3, PARTLY), (2.6, 2, NOT_REPRODUCED)]
)
def test_the_cost_of_a_step_is_judged_by_its_worst_case(fused, plain, expected):
    cases = [{"fused": 1, "plain": 1, "dropout": 1}, {"fused": 2 * fused, "plain": 2 * plain, "dropout": 2}]
    steps = [{"threads": 1, "units": units, "optimizer": "sgd", "ms": ms} for units, ms in enumerate(cases)]
    assert decide(BY_ID["step-cost"], [Record("bench", {}, "", "", 1, {"steps": steps}, {}, {})]).verdict == expected


def test_every_rule_is_tested_for_every_verdict():
    assert {(name, verdict) for name, _, verdict in CASES} == {
        (name, verdict) for name in set(BY_ID) - {"step-cost"} for verdict in (REPRODUCED, PARTLY, NOT_REPRODUCED)
    }


def test_a_cell_far_below_the_papers_is_pointed_out():
    make = errors(gaussian=(1.82, 1.74, 2.04))
    ours = decide(BY_ID["table1"], [make(run) for run in BY_ID["table1"].needs()]).ours
    assert "with the Gaussian prior at 800 at least" in ours


def test_a_comparison_gives_the_p_value_at_each_width():
    def make(run):
        missed = {400: 20, 800: 14, 1200: 10}[run.units] if run.row == "sgd" else 10
        return record(run, {"test_error": missed}, labels=np.zeros(100), best_predicted=np.arange(100) < missed)

    ours = decide(BY_ID["beats-sgd"], [make(run) for run in BY_ID["beats-sgd"].needs()]).ours
    assert "p = 0.002 / 0.12 / 1 " in ours  # 2 / 2**10, 2 / 2**4, and no image on which they differ


def test_mcnemar_counts_only_the_images_on_which_two_networks_differ():
    [run] = BY_ID["table2"].needs()
    first, second = (
        record(run, labels=np.zeros(30), best_predicted=np.isin(range(30), missed))
        for missed in (range(20), range(9, 21))
    )
    assert statistics.mcnemar(first, second) == pytest.approx(2 * 11 / 2**10)
    assert statistics.mcnemar(first, first) == 1


def test_only_a_full_set_of_the_users_own_full_length_runs_decides(tmp_path):
    workspace, runs = Workspace.open("paper", tmp_path), BY_ID["flat-regret"].needs()
    for run in [*runs[1:], runs[0].replace(steps=3000)]:
        record(run, {"late_rate": 0.0}).save(tmp_path / "records")
    assert [verdict.verdict for verdict in claims.judge(workspace, "flat-regret", "figure5")] == [NOT_RUN] * 2
    record(runs[0], {"late_rate": 0.0}).save(tmp_path / "records")
    assert claims.judge(workspace, "flat-regret")[0].verdict == REPRODUCED
    record(runs[0], {"diverged": "the loss became nan"}).save(tmp_path / "records")
    assert claims.judge(workspace, "flat-regret")[0].verdict == NOT_REPRODUCED
    with pytest.raises(UserError, match="figure7"):
        claims.judge(workspace, "figure7")


def test_the_command_lists_every_claim(tmp_path, capsys):
    assert not main(["verdicts", "--json", "--profile", "recorded", "--out", str(tmp_path)])
    listed = json.loads(capsys.readouterr().out)
    assert [list(entry) for entry in listed] == [["id", "verdict", "paper", "ours"]] * 13
    assert [entry["id"] for entry in listed] == list(BY_ID)
