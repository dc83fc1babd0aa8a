import dataclasses
import math
import shutil

import numpy as np
import pytest
import torch
from generated_files import digit_arrays, write_digits
from torch import nn

from bbb_experiments import mnist
from bbb_experiments.calibration import Calibration, figures, measures, outcomes, plan, tables
from bbb_experiments.calibration.comparison import Comparison, half_width
from bbb_experiments.calibration.experiment import trained
from bbb_experiments.calibration.methods import AVERAGING, NAMES, TEMPERATURES, Methods, average, fit_temperature
from bbb_experiments.data import DataError, catalogue, load_fashion_mnist, load_mnist
from bbb_experiments.errors import UserError
from bbb_experiments.mnist.training import classify, split
from bbb_experiments.runs import Run, runner, settings_of
from bbb_experiments.runs.verify import verify
from bbb_experiments.workspace import Workspace

[SMOKE] = plan("smoke")
SETTINGS = SMOKE.replace(sgd=SMOKE.sgd.replace(epochs=20), members=3, rotated=30)  # the generated sets are small


@pytest.fixture(scope="module")
def workspace(generated_data, device, tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("BBB_ALLOW_OTHER_DATA", "1")
        yield Workspace.open("smoke", tmp_path_factory.mktemp("calibration"), generated_data, str(device), jobs=1)


@pytest.fixture(scope="module")
def record(workspace):
    return runner.run_once(SETTINGS, workspace, progress=False)


@pytest.fixture(scope="module")
def comparison(record):
    return Comparison(record, "smoke")


@pytest.fixture
def copy(workspace, record, tmp_path):
    """A workspace with the finished runs, which a test may damage."""
    return dataclasses.replace(workspace, out=shutil.copytree(workspace.out, tmp_path / "out"))


def test_wilsons_interval_is_two_standard_errors():
    low, high = measures.wilson(0.014, 10_000)
    assert (high - low) / 2 == pytest.approx(1.96 * 0.001175, abs=2e-5)


def test_the_networks_are_those_that_the_search_chose():
    for scale in ("smoke", "quick", "paper"):
        [settings] = plan(scale)
        assert settings.networks[2:] == [mnist.recipe("sgd", scale, seed=seed) for seed in range(5)]
        assert settings.networks[:2] == [mnist.recipe(row, scale) for row in ("mixture", "dropout")]


def test_an_exhibit_credits_the_training_of_its_networks(workspace, record):
    networks = workspace.records(SETTINGS.networks)
    exhibit = tables.scores(Comparison(record, "smoke", networks))
    assert [each.key for each in exhibit.records] == [each.key for each in (record, *networks)]


def test_the_key_follows_every_network(workspace, record):
    changed = [
        SETTINGS.replace(**{role: getattr(SETTINGS, role).replace(lr=0.123)}) for role in ("bayesian", "dropout", "sgd")
    ]
    assert len({record.key, *(runner.key_here(each, workspace) for each in changed)}) == 4
    assert settings_of(record) == SETTINGS


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"members": 1}, "members .* got 1"),
        ({"samples": 2.5}, "samples .* got 2.5"),
        ({"rotated": 19}, "rotated .* got 19"),
        ({"sgd": "plain"}, "sgd .* got 'plain'"),
        ({"sgd": SMOKE.sgd.replace(images="fashion-mnist")}, "sgd must be the settings of an MNIST run"),
        ({"dropout": SMOKE.sgd}, "dropout.method .* got 'sgd'"),
        ({"bayesian": SMOKE.bayesian.replace(test=False)}, "bayesian.test"),
        ({"sgd": SMOKE.sgd.replace(train_size=77)}, "same train_size, got .*77"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        SMOKE.replace(**changes)


def test_a_missing_network_or_unknown_scale_is_named():
    with pytest.raises(UserError, match="needs the setting 'bayesian'"):
        Calibration.from_dict({})
    with pytest.raises(UserError, match="scale .* got 'huge'"):
        plan("huge")


def test_missing_garments_are_reported_before_training(workspace, tmp_path, monkeypatch):
    write_digits(tmp_path / "data" / "MNIST", digit_arrays(0, (60, 20)))
    monkeypatch.setitem(vars(catalogue.FASHION_MNIST), "system_folders", ())
    bare = Workspace.open("smoke", tmp_path / "out", tmp_path / "data", workspace.device)
    with pytest.raises(DataError, match="Fashion-MNIST was not found"):
        bare.records([SETTINGS])
    assert not list(bare.out.iterdir())


def test_probabilities_are_averaged_not_logits():
    assert average(torch.tensor([[10.0, 0], [0, 2]])).log_probs.exp()[0] == pytest.approx(0.560, abs=1e-3)


def test_entropy_splits_into_shared_doubt_and_disagreement():
    unsure, at_odds = average(torch.zeros(2, 2)), average(50 * torch.eye(2))
    assert [unsure.entropy, unsure.epistemic] == pytest.approx([math.log(2), 0])
    assert [at_odds.entropy, at_odds.epistemic] == pytest.approx([math.log(2), math.log(2)])


def test_tiny_doubts_stay_in_order():
    sure = average(torch.tensor([[[60.0, 0], [70, 0]]]))
    assert sure.doubt.log().tolist() == pytest.approx([-60, -70])
    assert sure.entropy[0] > sure.entropy[1] > 0


def test_the_temperature_undoes_overconfidence():
    logits = torch.tensor([[3 * math.log(4), 0]]).repeat(5, 1)  # right four times in five
    assert fit_temperature(logits, torch.tensor([0, 0, 0, 0, 1])) == pytest.approx(3, rel=1e-3)
    assert TEMPERATURES[0] <= fit_temperature(logits, torch.zeros(5).long()) < 1


@pytest.mark.parametrize("fused", [True, False])
def test_draws_differ_and_follow_the_seed(workspace, fused):
    bayesian, dropout, *members = (each.network().to(workspace.device).eval() for each in SETTINGS.networks)
    x, y = split(workspace.data, workspace.device, 20).validation
    first, again, other = (
        Methods(bayesian, dropout, members, (x, y), 4, seed, dataclasses.replace(workspace, fused=fused)).logits(x)
        for seed in (0, 0, 1)
    )
    assert [len(first[method]) for method in NAMES] == [4, 1, 1, 4, 3]
    assert all(not torch.allclose(first[method][0], first[method][1]) for method in AVERAGING)
    assert all(torch.equal(first[method], again[method]) for method in NAMES)
    assert [method for method in NAMES if not torch.equal(first[method], other[method])] == ["bayesian", "mc-dropout"]


def test_rotation_is_anticlockwise():
    x = torch.rand(2, 28, 28, generator=torch.Generator().manual_seed(0))
    turned = outcomes.rotations(x.flatten(1)).unflatten(2, (28, 28))
    for quarters in range(3):
        expected = x.rot90(quarters, (1, 2))
        torch.testing.assert_close(turned[:, outcomes.ANGLES.index(90 * quarters)], expected, atol=1e-4, rtol=0)


def test_calibration_error_agrees_with_torchmetrics():
    from torchmetrics.functional.classification import binary_calibration_error

    random = np.random.default_rng(0)
    doubt = 0.7 * random.random(500) ** 3  # some bins stay empty
    wrong = random.random(500) < 0.15
    expected = binary_calibration_error(torch.tensor(1 - doubt), torch.tensor(~wrong).long(), measures.BINS)
    assert measures.calibration_error(wrong, doubt) == pytest.approx(expected.item())


def test_calibration_error_when_certain_or_never_right():
    assert measures.calibration_error(np.zeros(3, bool), np.zeros(3)) == 0
    assert measures.calibration_error(np.ones(3, bool), np.full(3, 0.25)) == 0.75


def test_the_least_sure_are_rejected_first():
    errors = measures.selective_error(np.array([True, False, True, False]), np.array([0.4, 0.1, 0.2, 0.3]))
    assert errors == pytest.approx([0, 1 / 2, 1 / 3, 2 / 4])


def test_the_jackknife_of_a_mean_gives_students_interval(comparison):
    groups = 100 * comparison.outcomes["bayesian"]["test_wrong"].reshape(-1, measures.GROUPS).mean(0)
    expected = 2.093 * groups.std(ddof=1) / math.sqrt(measures.GROUPS)
    assert expected > 0
    assert comparison.interval("error", "bayesian") == pytest.approx((groups.mean(), expected), rel=1e-3)
    assert comparison.difference("error", "sgd", "temperature") == (0, 0)
    assert half_width([3.0] * measures.GROUPS) == 0


def test_the_scores_are_those_of_the_trained_networks(workspace, record):
    images = split(workspace.data, workspace.device, SETTINGS.sgd.train_size)
    x, y = images.test
    records, members = zip(*(trained(each, Run(workspace)) for each in SETTINGS.networks[2:]), strict=True)
    logits = torch.stack([classify(member, x, workspace).logits for member in members])
    temperature = fit_temperature(classify(members[0], images.validation[0], workspace).logits, images.validation[1])
    assert record.summary["fitted_temperature"] == pytest.approx(temperature, rel=1e-2)
    assert record.summary["sgd"]["error"] == pytest.approx(records[0].summary["test_error"], abs=1e-5)
    for method, probs in {
        "sgd": logits[0].exp(),
        "temperature": (logits[0] / record.summary["fitted_temperature"]).softmax(-1),
        "ensemble": logits.exp().mean(0),
    }.items():
        brier = (probs - nn.functional.one_hot(y, 10)).square().sum(1).mean()
        assert record.summary[method]["brier"] == pytest.approx(brier.item(), rel=2e-3)
        assert record.summary[method]["log_loss"] == pytest.approx(
            nn.functional.nll_loss(probs.log(), y).item(), rel=2e-3
        )


def test_unfamiliar_inputs_are_harder_and_less_certain(comparison):
    for seen in comparison.outcomes.values():
        assert seen["rotated_wrong"][:, 0].mean() < seen["rotated_wrong"][:, outcomes.ANGLES.index(90)].mean()
    assert comparison.scores.at["ensemble", "auroc"] > 0.6  # chance is 0.5, give or take 0.05


def test_unrotated_digits_get_the_test_sets_predictions(comparison):
    for method in ("bayesian", "sgd", "ensemble"):  # dropout draws new masks
        seen = comparison.outcomes[method]
        np.testing.assert_allclose(seen["rotated_doubt"][:, 0], seen["test_doubt"][::10], rtol=2e-2)


def test_the_pictures_are_the_data_sets_own(workspace, record, comparison):
    digits, garments = (load(workspace.data).test_images.numpy() for load in (load_mnist, load_fashion_mnist))
    assert np.array_equal(record.arrays["example_pixels"][1], garments[: len(outcomes.ANGLES)])
    for method in AVERAGING:
        entropy, epistemic = (comparison.outcomes[method][f"test_{name}"] for name in ("entropy", "epistemic"))
        for part, scores in ("aleatoric", entropy - epistemic), ("epistemic", epistemic):
            indices = record.arrays[f"{method}_{part}_indices"]
            assert np.array_equal(record.arrays[f"{method}_{part}_pixels"], digits[indices])
            np.testing.assert_allclose(scores[indices], np.sort(scores)[::-1][: len(indices)], rtol=1e-2)


def test_the_record_verifies(workspace, record):
    assert [finding.outcome for finding in verify([record], workspace)] == ["passed"]


def test_only_lost_weights_are_trained_again(copy, record, monkeypatch):
    key = runner.key_here(SETTINGS.bayesian, copy)
    kept = runner.record_path(key, copy).read_bytes()
    runner.weights_path(key, copy).unlink()
    runs, run = [], mnist.run
    monkeypatch.setattr(mnist, "run", lambda settings, how: runs.append(settings) or run(settings, how))
    again = Run(copy).perform(SETTINGS)
    assert runs == [SETTINGS.bayesian]
    assert runner.record_path(key, copy).read_bytes() == kept
    np.testing.assert_allclose(again["bayesian_test_probs"], record.arrays["bayesian_test_probs"], atol=1e-2)


def test_double_precision_is_left_to_the_cpu():
    class OnAppleGpu(torch.Tensor):
        def double(self):
            raise TypeError("the MPS framework doesn't support float64")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    logits, labels = torch.eye(3)[None], torch.tensor([0, 1, 0])
    assert torch.equal(average(logits.as_subclass(OnAppleGpu)).entropy, average(logits).entropy)
    assert fit_temperature(logits[0].as_subclass(OnAppleGpu), labels) == fit_temperature(logits[0], labels)


def test_damaged_weights_are_named(copy):
    weights = runner.weights_path(runner.key_here(SETTINGS.sgd, copy), copy)
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(UserError, match=weights.name):
        trained(SETTINGS.sgd, Run(copy))


def test_a_diverged_network_is_named(copy):
    wild = SETTINGS.replace(bayesian=SETTINGS.bayesian.replace(optimizer="sgd", lr=1e30))
    with pytest.raises(UserError, match="diverged: mnist-.*mixture, seed 0"):
        Comparison(runner.run_once(wild, copy, progress=False))


def test_the_overall_verdict_tells_of_losses(comparison, monkeypatch):
    gaps = {"error": -2, "brier": 2, "auroc": -2}
    monkeypatch.setattr(comparison, "difference", lambda measure, *_: (gaps.get(measure, 0), 1))
    assert comparison.overall().splitlines()[0] == (
        "- **Against the ordinary network**, Bayes by Backprop wins on error. It loses on Brier score and AUROC by entropy. "
        "On the other 4 of 7 the difference is within the sampling error."
    )


def test_the_exhibits_agree_with_the_summary(record, comparison):
    for table in tables.scores(comparison), tables.shift(comparison):
        scores = table.data.xs("score", axis=1, level=1).stack().dropna()
        assert list(table.data.index) == list(NAMES)
        assert all(score == record.summary[method][measure] for (method, measure), score in scores.items())
    assert tables.differences(comparison).frame.shape == (len(measures.MEASURES), len(NAMES) - 1)
    bins, curves = figures.reliability(comparison).data, figures.coverage(comparison).data
    for method in NAMES:
        own = bins[bins["method"] == method]
        gap = np.average(abs(own["accuracy"] - own["confidence"]), weights=own["images"])
        assert 100 * gap == pytest.approx(record.summary[method]["calibration_error"])
        assert 100 * curves[curves["method"] == method]["error"].iloc[-1] == pytest.approx(
            record.summary[method]["error"]
        )
