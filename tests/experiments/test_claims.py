"""Each claim's rule, on made-up records that meet both of its conditions, the main one alone, and neither."""

import json
from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from bbb_experiments import claims, published, study
from bbb_experiments.claims import classification
from bbb_experiments.claims.catalogue import CLAIMS
from bbb_experiments.claims.conditions import Condition, Estimate, every
from bbb_experiments.claims.headlines import HEADLINES
from bbb_experiments.claims.verdicts import NOT_REPRODUCED, NOT_RUN, PARTLY, REPRODUCED, decide
from bbb_experiments.cli import main
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.captions import scoring_of
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.runs import Record, runner, settings_of
from bbb_experiments.workspace import Workspace

BY_ID = {claim.id: claim for claim in CLAIMS}


def record(settings, summary=None, **arrays):
    identity = settings.to_dict(), runner.canonical_checksum(settings), "threefry", settings.algorithm
    return Record(
        settings.experiment, *identity, summary or {}, {}, {name: np.asarray(a) for name, a in arrays.items()}
    )


def errors(scatter=0.0, **changed):
    """The paper's Table 1, but for these rows. A network misses all the images that a better one misses."""

    def make(run):
        row = changed.get(run.row) or published.TABLE1[run.method].values()
        error = dict(zip(published.WIDTHS, row, strict=True))[run.units] + scatter * (0, 1, -1)[run.seed % 10]
        missed = np.arange(10_000) < round(100 * error)
        return record(run, {"test_error": error}, labels=np.zeros(10_000), best_predicted=missed)

    return make


def curves(mixture_end=1.3, sgd_end=1.9, sgd_slow=False):
    knots = {"mixture": (30, 1.4, mixture_end), "dropout": (20, 1.5, 1.4), "sgd": (40 if sgd_slow else 5, 1.6, sgd_end)}
    epochs = np.arange(600)
    return lambda run: record(
        run,
        labels=np.zeros(10_000),
        best_predicted=np.arange(10_000) < (130 if run.row == "mixture" else 140),
        last_predicted=np.arange(10_000) < {"mixture": 130, "dropout": 140, "sgd": 170}[run.row],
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
    wrong = np.arange(10_000) < np.round(100 * np.array(percent))[:, None]
    return lambda run: record(run, fractions=[0, 0.75, 0.95, 0.98], pruned_wrong=wrong)


def by_seed(*makers):
    return lambda run: makers[run.seed % 10](run)


def bands(bayesian, ordinary):
    """Five ratios serve twice."""
    return lambda run: record(run, {"band_ratio": ((bayesian if run.prior else ordinary) * 2)[run.seed % 10]})


def regrets(*means):
    names = "thompson", "greedy", "epsilon-1", "epsilon-5"
    return lambda run: record(
        run, {"regret": means[names.index(run.name)] + 900 * (run.seed % 5 - 2) * (run.name == "greedy")}
    )


def each_seed(name, *values):
    """Five values serve three times."""
    return lambda run: record(run, {name: values[run.seed % 5]})


ONE_MODE, TWO_MODES = modes((1, 0)), modes((0.75, -1), (0.25, 0.5))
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
    ("figure4", TWO_MODES, REPRODUCED),
    ("figure4", modes((0.1, -1), (0.9, 0.5)), PARTLY),
    ("figure4", modes((0.5, 0), (0.5, 0.5)), NOT_REPRODUCED),
    ("figure4", modes((1, 0), (0.001, -5)), NOT_REPRODUCED),
    ("figure4", by_seed(ONE_MODE, TWO_MODES, TWO_MODES), REPRODUCED),
    ("figure4", by_seed(TWO_MODES, ONE_MODE, ONE_MODE), NOT_REPRODUCED),
    ("table2", by_seed(*[pruning(1.3, 1.3, 1.3, 1.3)] * 2, pruning(1.3, 1.3, 1.8, 1.8)), NOT_REPRODUCED),
    ("table2", pruning(1.55, 1.65, 1.70, 1.85), REPRODUCED),
    ("table2", pruning(1.24, 1.35, 1.29, 1.39), PARTLY),
    ("table2", pruning(1.24, 1.24, 1.29, 1.55), PARTLY),
    ("table2", pruning(1.24, 1.24, 1.40, 1.40), NOT_REPRODUCED),
    ("table2", pruning(1.56, 1.56, 1.56, 1.56), NOT_REPRODUCED),
    ("figure5", bands([2] * 5, [1] * 5), REPRODUCED),
    ("figure5", bands([2] * 5, [1, 1, 1, 1, 3]), PARTLY),
    ("figure5", bands([9, 9, 9, 9, 1.9], [1] * 5), NOT_REPRODUCED),
    ("figure5", bands([9] * 9 + [1.9], [1] * 5), NOT_REPRODUCED),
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
    assert decide(BY_ID["step-cost"], [benchmark(fused, plain)]).verdict == expected


def benchmark(fused, plain, jitter=0.0):
    cases = [{"fused": 1, "plain": 1, "dropout": 1}, {"fused": 2 * fused, "plain": 2 * plain, "dropout": 2}]
    cases = [ms | {"kernel-dropout": 1} for ms in cases]
    steps = [{"threads": 1, "units": units, "optimizer": "sgd", "ms": ms} for units, ms in enumerate(cases)]
    times = np.array([list(ms.values()) for ms in cases], float)[..., None].repeat(3, axis=-1)
    times[1, 0] += [-jitter, 0, jitter]
    return Record("bench", {}, "", "", 1, {"steps": steps}, {}, {"names": np.array(list(cases[0])), "times": times})


@pytest.mark.parametrize(("jitter", "expected"), [(0.01, False), (0.5, True)])
def test_the_cost_of_a_step_is_within_noise_if_the_rounds_scatter(jitter, expected):
    assert decide(BY_ID["step-cost"], [benchmark(2.4, 2, jitter)]).within_noise == expected


@pytest.mark.parametrize(
    ("name", "make", "expected"),
    [
        ("table1", errors(), True),  # 10,000 images cannot place an error to within 0.15 points
        ("table1", errors(mixture=(2.5, 2.5, 2.5)), False),
        ("like-dropout", errors(), False),
        ("like-dropout", errors(mixture=(1.60, 1.43, 1.46)), True),
        ("beats-sgd", errors(), False),
        ("beats-sgd", errors(sgd=(1.83, 1.37, 1.88)), True),
        ("mixture-helps", errors(gaussian=(1.35, 1.99, 2.04)), True),
        ("mixture-helps", errors(gaussian=(1.35, 1.10, 2.04)), False),  # one sure failure settles it
        ("figure2", curves(), False),
        ("figure2", curves(mixture_end=1.41), True),
        ("figure3", spreads(mixture=2, dropout=1, sgd=3), False),
        ("figure4", TWO_MODES, False),
        ("figure4", by_seed(TWO_MODES, ONE_MODE, ONE_MODE), True),
        ("table2", pruning(1.24, 1.24, 1.40, 1.40), True),
        ("table2", pruning(1.24, 1.24, 9.00, 9.00), False),
        ("figure5", bands([9] * 5, [1] * 5), False),
        ("figure5", bands([1.5, 2.5] * 5, [1] * 5), True),
        ("figure5", bands([9] * 5, [1, 3] * 5), True),
        ("figure5", bands([1] * 5, [1, 3] * 5), False),  # the further condition has no say
        ("figure6", regrets(2700, 3000, 4000, 13000), True),
        ("figure6", regrets(1000, 3000, 4000, 13000), False),
        ("flat-regret", each_seed("late_rate", 0.02, 0.03, 0.06, 0.07, 0.1), True),
        ("flat-regret", each_seed("late_rate", 0.2, 0.21, 0.22, 0.23, 0.24), False),
        ("greedy-stalls", each_seed("early_share_eaten", 0, 0, 0.5, 0.5, 0.5), True),
        ("greedy-stalls", each_seed("early_share_eaten", *[0] * 5), False),
        ("greedy-stalls", each_seed("early_share_eaten", 0, 0.5, 0.5, 0.5, 0.5), True),  # other seeds might have none
    ],
)
def test_a_verdict_that_turns_on_noise_says_so(name, make, expected):
    assert decide(BY_ID[name], [make(run) for run in BY_ID[name].needs()]).within_noise is expected


def test_conditions_combine():
    sure, unsure = Condition(True), Condition(True, sure=False)
    assert sure & unsure == unsure and unsure & Condition(False) == Condition(False)
    assert every([sure, Condition(False, sure=False)]) == Condition(False, sure=False)


def test_the_studys_interval_of_many_seeds_is_students():
    sample = np.random.default_rng(1).normal(size=400)
    found = Estimate.of(sample)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval(), abs=0.005)
    assert f"{Estimate(-0.001, -0.1, 0.1):.2f}" == "0.00 (−0.10 to 0.10)"


def test_the_studys_interval_draws_the_seeds_and_the_images_again():
    generator = np.random.default_rng(1)
    wrong = generator.random(500) * generator.uniform(0.5, 1.5, (3, 500)) < [[0.08], [0.1], [0.12]]
    naive = [wrong[generator.integers(3, size=3)][:, generator.integers(500, size=500)].mean() for _ in range(5000)]
    found = Estimate.of(wrong)
    assert (found.low, found.high) == pytest.approx(np.percentile(naive, [2.5, 97.5]), abs=0.002)


def test_pruning_is_judged_on_the_images_that_it_changes():
    """Unpaired, two errors of 1.5% would differ by up to a third of a point."""
    verdict = decide(BY_ID["table2"], [pruning(1.2, 1.2, 1.21, 1.21)(run) for run in BY_ID["table2"].needs()])
    assert not verdict.within_noise and "0.00 (0.00 to 0.00) at 75%, 0.01 (0.00 to 0.03) at 95%" in verdict.ours


def test_agents_are_compared_on_the_same_mushrooms():
    """The seeds differ by far more than the agents do, and one run that stalls turns the verdict."""
    runs, order = BY_ID["figure6"].needs(), ["thompson", "greedy", "epsilon-1", "epsilon-5"]
    records = [record(run, {"regret": 1000 * run.seed + 10 * order.index(run.name)}) for run in runs]
    steady = decide(BY_ID["figure6"], records)
    assert (steady.verdict, steady.within_noise) == (REPRODUCED, False)
    stalled = decide(BY_ID["figure6"], [record(runs[0], {"regret": 130_000}), *records[1:]])
    assert (stalled.verdict, stalled.within_noise) == (NOT_REPRODUCED, True)


def test_every_claim_is_judged_on_the_studys_runs_alone():
    studied = {run for part in study.PARTS.values() for run in part()}
    assert [claim.id for claim in CLAIMS if not (claim.needs and studied.issuperset(claim.needs()))] == ["step-cost"]


def test_every_claim_is_judged_against_baselines_by_plain_gradient_descent():
    runs = [run for claim in CLAIMS if claim.needs for run in claim.needs() if run.experiment == "mnist"]
    assert {(run.method, run.units, run.optimizer) for run in runs if not run.prior} == {
        (method, units, "sgd") for method in ("sgd", "dropout") for units in published.WIDTHS
    }


def test_every_rule_is_tested_for_every_verdict():
    assert {(name, verdict) for name, _, verdict in CASES} == {
        (name, verdict) for name in set(BY_ID) - {"step-cost"} for verdict in (REPRODUCED, PARTLY, NOT_REPRODUCED)
    }


def test_a_cell_far_below_the_papers_is_pointed_out():
    make = errors(gaussian=(1.82, 1.74, 2.04))
    ours = decide(BY_ID["table1"], [make(run) for run in BY_ID["table1"].needs()]).ours
    assert "bettered by 0.25 or more with the Gaussian prior at 800 (" in ours


def test_networks_are_compared_on_the_images_on_which_they_differ():
    """The extra misses are a Poisson count: 10 of them run from 4 to 17, and 1 from 0 to 3."""
    records = [errors(sgd=(1.46, 1.35, 1.32))(run) for run in BY_ID["beats-sgd"].needs()]
    gaps = Estimate.each(classification.gaps(records, "sgd"))
    assert np.array([astuple(gap) for gap in gaps.values()]) == pytest.approx(
        np.array([(-0.10, -0.17, -0.04), (-0.01, -0.03, 0), (0, 0, 0)]), abs=0.011
    )


def test_a_lead_that_one_seed_of_three_lacks_is_not_significant():
    """Every seed counts, and not the first alone."""
    ahead, behind = errors(), errors(mixture=(2.5, 2.5, 2.5))
    verdict = decide(BY_ID["beats-sgd"], [by_seed(ahead, ahead, behind)(run) for run in BY_ID["beats-sgd"].needs()])
    assert (verdict.verdict, verdict.within_noise) == (PARTLY, True)


def test_seeds_pair_up_so_a_scatter_that_the_networks_share_cancels():
    records = [errors(scatter=0.3)(run) for run in study.table1()]
    assert all(BY_ID["beats-sgd"].rule(records)[:2])
    assert BY_ID["table1"].rule(records).main == Condition(True, sure=False)


def test_the_signal_that_a_cut_removes_is_that_of_the_lowest_ratios():
    ratios = np.sort(np.random.default_rng(0).lognormal(-2, 1, 100_000))
    run = BY_ID["table2"].needs()[0]
    counted = record(run, snr_counts=np.histogram(np.log10(ratios), SNR_EDGES)[0])
    expected = np.square(ratios[:95_000]).sum() / np.square(ratios).sum()
    assert statistics.signal_removed(counted, 0.95) == pytest.approx(expected, rel=0.01)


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
    assert [list(entry) for entry in listed] == [["id", "verdict", "paper", "ours", "within_noise"]] * 13
    assert [entry["id"] for entry in listed] == list(BY_ID)


def test_the_table_sets_one_number_of_the_papers_beside_one_of_ours(tmp_path):
    make = errors(mixture=(1.43, 1.47, 1.42), dropout=(1.30, 1.30, 1.30))
    for run in BY_ID["table1"].needs():
        make(run).save(tmp_path / "records")
    rows = claims.table(Workspace.open("paper", tmp_path), "table1", "like-dropout", "flat-regret").frame
    assert [paper.split(";")[0] for paper in rows["Paper; our limit"]] == ["1.34 at 800 units", "−0.06", "–"]
    assert [ours.split(" (")[0] for ours in rows["Ours"]] == ["1.47", "0.14", "full-length runs: 0 of 15"]
    assert "(classification.ipynb#table1)" in rows.iat[0, 1]


def test_the_table_shows_the_width_that_decides():
    """At 400 units the lead is smallest but sure. At 1200 it is larger, and one seed lacks it."""
    ahead, behind = errors(sgd=(1.56, 1.84, 2.32)), errors(sgd=(1.56, 1.84, 1.00))
    records = [by_seed(ahead, ahead, behind)(run) for run in study.table1()]
    assert "at 1200 units" in HEADLINES["beats-sgd"].compare(records)[0]


def test_figure2_judges_curves_that_score_only_every_20th_epoch():
    records = [curves()(run) for run in BY_ID["figure2"].needs()]
    for each in records:
        each.arrays["test_error"][[not settings_of(each).scores(epoch) for epoch in range(1, 601)]] = np.nan
    main, also, ours = BY_ID["figure2"].rule(records)
    assert main and also and "and ends 0.30 (" in ours and "with dropout is −0.10 (" in ours
    assert "one in 20 is scored" in scoring_of(records[-1])
