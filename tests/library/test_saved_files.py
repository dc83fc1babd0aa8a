"""Files that an earlier version wrote must open, and behave as they did.

Running this file writes the fixtures of the present format into a new folder. Never rewrite an old one.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from small_problems import MIXTURE, flat, network, train

import bbb
from bbb.checkpoints import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
PRESENT = FIXTURES / f"library-format-{FORMAT_VERSION}"
X = torch.arange(36.0).reshape(12, 3).sin()
Y = (X[:, 0] > X[:, 1]).long()


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return FIXTURES / f"library-format-{request.param}"


def run(model, checkpoint, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8)
    history = train(
        model, (X, Y), epochs, optimizer=optimizer, scheduler=scheduler, validation=(X, Y), checkpoint=checkpoint
    )
    return {"loss": history["loss"], "val_nll": history["val_nll"], "parameters": flat(model).tolist()}


def behaviour(model):
    """Nothing here is random, so it holds under any generator."""
    probabilities = bbb.predict(model, bbb.CategoricalLikelihood(), X, at_mean=True).probs[:, 0]
    sigmas = torch.cat([q.sigma.flatten() for q in bbb.posteriors(model)])
    return {"probabilities": probabilities.tolist(), "sigmas": sigmas.tolist()}


def assert_as_before(found, folder, name):
    """To rounding, which differs between processors."""
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert found == {key: pytest.approx(values, rel=1e-4, abs=1e-5) for key, values in expected.items()}


@pytest.mark.parametrize("name", ["model", "pruned"])
def test_a_saved_model_predicts_as_it_did(folder, name):
    model = bbb.BayesMLP([3, 4, 2], prior=MIXTURE)
    model.load_state_dict(torch.load(folder / f"{name}.pt", weights_only=True))
    assert_as_before(behaviour(model), folder, name)


def test_a_checkpoint_resumes_as_it_did(folder, tmp_path):
    checkpoint = shutil.copyfile(folder / "checkpoint.pt", tmp_path / "checkpoint.pt")
    assert_as_before(run(bbb.BayesMLP([3, 4, 2], prior=MIXTURE), checkpoint, epochs=4), folder, "resumed")


@pytest.mark.parametrize("release", ["5615361", "a7e263d"])
def test_what_was_saved_whole_opens_and_predicts_as_it_did(release):
    saved = torch.load(FIXTURES / f"whole-{release}.pt", weights_only=False)
    assert len(saved["history"]) == 2 and len(saved["models"]) >= 2
    for model, likelihood, x, expected in saved["models"]:
        torch.testing.assert_close(bbb.predict(model, likelihood, x, at_mean=True).log_prob(Y), expected)
        assert len(bbb.fit(model, likelihood, (x, Y), 1, progress=False)) == 1


@pytest.mark.parametrize("release", ["5615361", "a7e263d"])
def test_a_run_under_the_old_defaults_resumes_with_the_changelogs_arguments(release, tmp_path):
    options = {
        "checkpoint": shutil.copyfile(FIXTURES / f"defaults-{release}.pt", tmp_path / "run.pt"),
        "progress": False,
    }
    model, data = bbb.BayesMLP([3, 4, 1]), (X, X[:, 0])
    with pytest.raises(ValueError, match=r"was made with lr=0\.001, got None"):
        bbb.fit(model, bbb.GaussianLikelihood(1.0), data, **options)
    history = bbb.fit(model, bbb.GaussianLikelihood(1.0), data, epochs=10, lr=1e-3, **options)
    expected = torch.load(FIXTURES / f"whole-{release}.pt", weights_only=False)["losses of ten epochs"]
    assert history["loss"] == pytest.approx(expected, rel=1e-4)


def write_fixtures():
    PRESENT.mkdir(parents=True)
    model = network(prior=MIXTURE)
    run(model, PRESENT / "checkpoint.pt", epochs=2)
    expected = {"resumed": run(network(prior=MIXTURE), None, epochs=4)}
    for name, saved in ("model", model), ("pruned", bbb.prune(model, 0.25)):
        torch.save(saved.state_dict(), PRESENT / f"{name}.pt")
        expected[name] = behaviour(saved)
    (PRESENT / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_fixtures()
