"""The comparison with the true posterior. Every chain here has one size, so the sampler is compiled once."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import bbb
from bbb_experiments import nuts
from bbb_experiments.errors import UserError
from bbb_experiments.nuts import Nuts
from bbb_experiments.nuts.network import potential, standardise
from bbb_experiments.runs import Run
from bbb_experiments.runs.runner import make_record, shipped_record
from bbb_experiments.workspace import Workspace

SMALL = Nuts(units=3, points=10, chains=2, warmup=150, draws=500, max_tree_depth=6, epochs=10)
needs_numpyro = pytest.mark.skipif(not find_spec("numpyro"), reason="needs the optional extra nuts")


@pytest.fixture(scope="module")
def run(tmp_path_factory, device):
    return Run(Workspace.open("smoke", tmp_path_factory.mktemp("nuts"), device=str(device)))


def test_the_sampler_and_the_variational_fit_have_one_model():
    x, y = (column.astype(float) for column in SMALL.data)
    prior, likelihood, constants = bbb.GaussianPrior(0.5), bbb.GaussianLikelihood(0.07), []
    for seed in range(3):
        with bbb.seeded(seed):
            model = bbb.BayesMLP([1, 3, 1], prior=prior).double()
        weights = torch.cat([q.mu.detach().flatten() for q in bbb.posteriors(model)])
        with bbb.mean_weights(model):
            cost = likelihood.nll(model(torch.tensor(standardise(x))), torch.tensor(y)) - prior.log_prob(weights).sum()
        constants.append(cost.item() - potential(weights.numpy(), x, y, 0.07, 0.5))
    assert np.ptp(constants) < 0.01


@needs_numpyro
def test_without_information_the_chains_give_the_prior(run):
    record = make_record(SMALL.replace(noise_sd=1e4), run)
    # A ReLU keeps half of its input's second moment. At the middle of the data, that input is the bias alone.
    assert record.summary["spread_middle"] == pytest.approx((0.5**2 + 3 * 0.5**4 / 2) ** 0.5, rel=0.12)
    assert record.summary["r_hat"] < 1.03 and record.summary["ess"] > 300 and not record.summary["divergences"]


@needs_numpyro
def test_chains_that_cannot_mix_are_reported_and_their_opening_repeats(run):
    settings = SMALL.replace(noise_sd=1e-3, gap=True)
    record = make_record(settings, run)
    assert record.summary["r_hat"] > 1.1 and not record.summary["converged"]
    assert "has not converged** (with a gap)" in nuts.scores_table([record], "smoke").caption
    opening = run.replay(settings)["first_potential"]
    assert opening == pytest.approx(record.arrays["first_potential"][:8])


@needs_numpyro
def test_the_diagnostics_see_a_shifted_chain_a_wide_chain_and_a_slow_one():
    from bbb_experiments.nuts.sampler import diagnose

    draws = np.random.default_rng(0).normal(size=(4, 1000, 4))
    draws[0, :, 1] += 1
    draws[0, :, 2] *= 3
    draws[:, :, 3] = draws[:, ::10, 3].repeat(10, axis=1)
    r_hat, ess = diagnose(draws)
    assert r_hat[0] < 1.005 and r_hat[1] > 1.05 and r_hat[2] > 1.05
    assert (ess[0], ess[3]) == pytest.approx((4000, 400), rel=0.2)


def test_each_check_of_convergence_can_fail_alone():
    settings = nuts.plan("paper")[0]
    arrays = shipped_record(settings).arrays
    good = arrays | {"r_hat": np.ones(2), "ess": np.full(2, 400), "divergent": np.zeros_like(arrays["divergent"])}
    good["divergent"][:, : settings.warmup] = True
    assert settings.summarise(good)["converged"]
    for bad in {"r_hat": np.array([1, 1.02])}, {"ess": np.array([400, 399])}, {"divergent": ~good["divergent"]}:
        assert not settings.summarise(good | bad)["converged"]


def test_the_variational_fit_keeps_its_best_start_and_its_opening_repeats(run):
    settings = SMALL.replace(method="gaussian", chains=3, draws=30, epochs=9)
    arrays = run.perform(settings)
    assert len(set(arrays["free_energy"])) == 3
    best = arrays["chain_spread"][arrays["free_energy"].argmin()]
    assert arrays["outputs"][:30].astype(float).std(axis=0) == pytest.approx(best, abs=1e-3)
    assert run.replay(settings)["first_loss"] == pytest.approx(arrays["first_loss"][:8], rel=1e-4)


def test_a_missing_numpyro_is_explained(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "bbb_experiments.nuts.sampler", raising=False)
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(UserError, match=r"needs NumPyro.*\[nuts\]"):
        run.perform(SMALL)


@pytest.mark.parametrize("name, value", [("method", "hmc"), ("gap", "yes"), ("draws", 3), ("prior_sd", 0.0)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(UserError, match=f"{name} must .*{value}"):
        Nuts(**{name: value})
