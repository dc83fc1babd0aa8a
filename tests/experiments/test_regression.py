"""The regression experiment: its data, its bands, its runs and its search."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from bbb_experiments import regression, searches
from bbb_experiments.errors import UserError
from bbb_experiments.regression import Regression, compared, plan
from bbb_experiments.regression.curve import GRID, curve, held_out_data, training_data
from bbb_experiments.regression.plans import DRAWS, JUDGED_PRIOR
from bbb_experiments.regression.predictions import band_summary, outcomes, quantiles
from bbb_experiments.runs import Run, settings_of
from bbb_experiments.runs.runner import make_record
from bbb_experiments.workspace import Workspace


@pytest.fixture(scope="module")
def run(tmp_path_factory, device):
    return Run(Workspace.open("smoke", tmp_path_factory.mktemp("regression"), device=str(device)))


@pytest.fixture(scope="module")
def trained(run):
    runs = [each.replace(units=16, epochs=5) for each in plan("smoke") if each.seed < 2]
    return {settings: make_record(settings, run) for settings in runs}


def test_the_noise_enters_both_sines():
    assert curve(np.array(0.1), 0.025) == pytest.approx(0.125 + 0.3 * 0.5**0.5 + 0.3)
    x, y = training_data(20_000, seed=0)
    near_zero = x < 0.005  # where dy/d(epsilon) = 1 + 1.8 pi
    assert (y - curve(x))[near_zero].std() == pytest.approx(0.02 * (1 + 1.8 * np.pi), rel=0.15)
    assert (x.min(), x.mean(), x.max()) == pytest.approx((0, 0.25, 0.5), abs=0.005)


def test_a_gap_is_empty_and_both_its_sides_are_full():
    x, _ = training_data(3000, seed=0, gap=(0.15, 0.35))
    counts, _ = np.histogram(x, [0, 0.15, 0.35, 0.5])
    assert counts.sum() == 3000 and counts[1] == 0 and abs(counts[0] - counts[2]) < 200


def test_quantiles_are_those_of_the_mixture_with_its_noise():
    one = quantiles({"outputs": np.array([[2.0]]), "sigma": np.array([3.0])})
    assert one[:, 0] == pytest.approx(norm.ppf([0.25, 0.5, 0.75], 2, 3))
    two_apart = quantiles({"outputs": np.array([[-5.0], [5.0]]), "sigma": np.array([0.1])}, (0.125, 0.75))
    assert two_apart[:, 0] == pytest.approx([norm.ppf(0.25, -5, 0.1), 5], abs=1e-4)


def test_the_summary_of_a_known_predictive_distribution():
    """Draws with spread x, and noise 0.3, give the Gaussian of variance x^2 + 0.3^2."""
    slopes = norm.ppf((np.arange(400) + 0.5) / 400)[:, None]
    summary = band_summary(outcomes(lambda x: (slopes * x.T, np.full(len(x), 0.3)), training_data(5, 7), seed=7))
    width = 2 * norm.ppf(0.75) * np.hypot(np.linspace(0, 0.5, 26), 0.3).mean()
    assert summary["width_on_data"] == pytest.approx(width, rel=2e-3)
    assert summary["band_ratio"] == pytest.approx(2 * norm.ppf(0.75) * np.hypot(1.2, 0.3) / width, rel=2e-3)
    x, y = held_out_data(7)
    exact, inside = norm(0, np.hypot(x, 0.3)), x < 0.5
    assert summary["log_loss"] == pytest.approx(-exact.logpdf(y)[inside].mean(), abs=2e-3)
    assert summary["coverage_beyond"] == pytest.approx((abs(y) < exact.ppf(0.75))[~inside].mean(), abs=0.005)


def test_both_methods_meet_the_same_data_and_only_one_has_draws(trained):
    mixture, other_seed, ordinary, _ = (record.arrays for record in trained.values())
    assert np.array_equal(mixture["y"], ordinary["y"]) and not np.array_equal(mixture["y"], other_seed["y"])
    assert mixture["outputs"].shape == (20, len(GRID)) and mixture["outputs"].std(axis=0).all()
    assert ordinary["outputs"].shape == (1, len(GRID)) and np.ptp(ordinary["sigma"]) > 0


def test_training_lowers_the_likelihood_cost_and_its_opening_repeats(trained, run):
    for settings, record in trained.items():
        assert record.arrays["nll"][-1] < record.arrays["nll"][0]
        for name, values in run.replay(settings).items():
            assert values == pytest.approx(record.arrays[name][:3], rel=1e-4)


def test_a_learned_noise_moves_and_a_fixed_one_does_not(run):
    small = Regression(units=4, epochs=2, draws=2)
    assert run.perform(small.replace(noise_sd=0.1))["sigma"] == pytest.approx(0.1)
    assert (run.perform(small.replace(noise_sd=None))["sigma"] > 0.1001).all()


def test_the_plain_step_is_taken_when_asked_for(run):
    settings, plain = Regression(units=4), Run(replace(run.workspace, fused=False))
    same_noise = run.backend(settings).noise == plain.backend(settings).noise
    assert np.allclose(run.replay(settings)["nll"], plain.replay(settings)["nll"], rtol=1e-4) == same_noise


def test_figure5_holds_every_seeds_band(trained):
    figure = regression.figure5(list(trained.values()), "smoke")
    for settings, record in trained.items():
        rows = figure.data.query(f"method == '{settings.method}' and seed == {settings.seed}").set_index("x")
        width = rows["upper_quartile"] - rows["lower_quartile"]
        assert width[1.2] / width.loc[0:0.5].mean() == pytest.approx(record.summary["band_ratio"], rel=1e-4)


def test_a_diverged_run_is_named(trained):
    record = replace(next(iter(trained.values())), summary={"diverged": "the loss became nan"}, arrays={})
    with pytest.raises(UserError, match=f"{record.key}.*became nan"):
        regression.figure5([record], "smoke")


def test_the_smaller_search_is_even_handed_and_avoids_the_reported_seeds():
    runs = searches.frame(searches.records("regression-near"))
    assert runs["method"].value_counts().to_dict() == dict.fromkeys(("mixture", "ordinary"), len(runs) / 2)
    assert {each.seed for each in plan("paper")} == set(range(5)) and runs["seed"].min() >= 100


@pytest.fixture(scope="module")
def searched():
    return searches.records("regression-range")


def test_each_network_of_figure5_won_the_search_over_the_whole_range(searched):
    ranking = searches.band_ranking(searched)
    winners = ranking.groupby("method", sort=False)["settings"].first()
    assert {each.replace(draws=DRAWS) for each in winners} == {each.replace(seed=0) for each in compared("paper")}
    assert list(winners.index[:2]) == [JUDGED_PRIOR, "mixture"]
    best = [record for record in searched if settings_of(record).replace(seed=0) == winners.iloc[0]]
    assert ranking["score"][0] == pytest.approx(np.mean([record.summary["whole_log_loss"] for record in best]))


def test_that_search_is_even_handed_and_avoids_the_reported_seeds(searched):
    tried = Counter((record.settings["method"], record.settings["seed"]) for record in searched)
    assert len(tried) == 4 * 3 and set(tried.values()) == {18}
    assert {each.seed for each in compared("paper")} == set(range(10, 20)) and min(seed for _, seed in tried) >= 100


def test_the_plan_won_the_smaller_search():
    runs = searches.frame(searches.records("regression-near"))
    runs["candidate"] = [each.replace(seed=0, draws=Regression.draws) for each in runs["settings"]]
    assert runs.query("collapsed")[["method", "lr"]].values.tolist() == [["ordinary", 0.01]]
    runs = runs[~runs.groupby(["method", "lr"])["collapsed"].transform("any")]
    winners = {
        group.groupby("candidate", sort=False)[Regression.rank_by].mean().idxmin()
        for _, group in runs.groupby("method")
    }
    assert winners == {each.replace(seed=0) for each in plan("paper")}


@pytest.mark.parametrize(
    "name, value",
    [("method", "sgd"), ("points", 0), ("lr", -1.0), ("noise_sd", 0.0), ("neg_log_sigma2", "6"), ("weight_decay", 0.1)],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(UserError, match=f"{name}.* got .*{value}"):
        Regression(**{name: value})
