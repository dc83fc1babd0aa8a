import math

import pytest
import torch
from small_problems import MIXTURE, flat, network, ordinary_network, train, two_classes, two_targets
from torch import nn, optim
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

import bbb

CLASSES = bbb.CategoricalLikelihood()
HELD_OUT = two_classes(200, seed=1)


@pytest.fixture(params=["plain", "fused"])
def route(request, device):
    """The options of ``fit`` that choose a step. On a GPU the fused one has tests of its own."""
    return {"fused": False, "device": device} if request.param == "plain" else {"fused": True}


def scripted(*scores):
    """The options that make ``fit`` monitor these scores, one for each epoch."""
    return {"monitor": "score", "on_epoch": lambda epoch: {"score": scores[epoch - 1]}, "epochs": len(scores)}


@pytest.mark.parametrize(
    "build",
    [
        lambda parameters: optim.SGD(parameters, lr=0.005, momentum=0.5),
        lambda parameters: optim.RMSprop(parameters, lr=0.02),
        lambda parameters: optim.AdamW(parameters, lr=0.05),
        lambda parameters: optim.LBFGS(parameters, lr=0.1, max_iter=3, line_search_fn="strong_wolfe"),
    ],
    ids=["SGD", "RMSprop", "AdamW", "LBFGS"],
)
@pytest.mark.parametrize("make", [lambda: network([3, 2]), ordinary_network], ids=["Bayesian", "ordinary"])
def test_any_optimiser_trains_any_network(build, make, device):
    model = make().to(device)
    options = {"optimizer": build(model.parameters()), "batch_size": 50, "fused": None, "validation": HELD_OUT}
    untrained = bbb.predict(model, CLASSES, HELD_OUT[0], at_mean=True).probs.argmax(-1).cpu() != HELD_OUT[1]
    history = train(model, two_classes(200), epochs=5, validation_samples=None, **options)
    assert history["val_error"][-1] < 0.15 < untrained.float().mean()


def test_a_data_loader_trains(route):
    data = DataLoader(TensorDataset(*two_classes(200)), batch_size=32, shuffle=True)
    assert train(network([3, 2]), data, 3, lr=0.1, validation=HELD_OUT, **route)["val_error"][-1] < 0.1


def test_an_ordinary_network_is_trained_as_by_hand(route):
    model, reference, (x, y) = ordinary_network(dropout=0), ordinary_network(dropout=0), two_classes()
    history = train(model, epochs=3, batch_size=20, optimizer=optim.SGD(model.parameters(), lr=0.01), **route)
    optimizer, losses = optim.SGD(reference.parameters(), lr=0.01), []
    for _ in range(3):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(reference(x), y, reduction="sum")
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert_close(flat(model), flat(reference))
    assert history["loss"] == pytest.approx(losses, rel=1e-5) and history["kl"] == [0, 0, 0]


@pytest.mark.parametrize(("scheme", "shares"), [("uniform", [1 / 3] * 3), ("geometric", [4 / 7, 2 / 7, 1 / 7])])
def test_each_batch_takes_its_share_of_the_scaled_kl(scheme, shares, route):
    """With inputs of zero only the unit Gaussian prior moves a mean, by the factor 1 - lr * scale * share."""
    model = network([3, 2])
    before, data = model[0].weight.mu.detach().clone(), (torch.zeros(20, 3), two_classes()[1])
    train(model, data, 1, optimizer=optim.SGD(model.parameters(), lr=0.5), kl_shares=scheme, kl_scale=2.0, **route)
    assert_close(model[0].weight.mu.cpu(), before * math.prod(1 - share for share in shares))


def test_a_learned_noise_finds_the_residuals(route):
    x, y = two_targets(400)
    y = y + 0.3 * two_classes(400, seed=2)[0][:, :2]
    likelihood = bbb.GaussianLikelihood(1.0, learn=True)
    train(network([3, 2]), (x, y), 30, likelihood, batch_size=100, lr=0.05, **route)
    assert likelihood.sigma.item() == pytest.approx(0.3, rel=0.1)


def test_the_history_reports_the_model_after_each_epoch(route):
    model, (x, y) = network(), HELD_OUT
    history = train(model, kl_scale=0.5, validation=HELD_OUT, validation_samples=None, **route)
    with bbb.mean_weights(model.cpu()):
        logits = model(x)
    nll, kl = history["nll"][-1], bbb.kl_divergence(model).item()
    expected = {"nll": nll, "kl": kl, "loss": nll + 0.5 * kl}
    expected["val_nll"] = nn.functional.cross_entropy(logits, y).item()
    expected["val_error"] = (logits.argmax(-1) != y).float().mean().item()
    assert len(history) == 2 and history.fused == route["fused"]
    assert history.epochs[-1] == pytest.approx(expected, rel=1e-5)


def test_dropout_is_on_in_training_and_off_in_validation():
    model, modes = ordinary_network().eval(), set()
    model.register_forward_hook(lambda module, _, output: modes.add((len(output), module.training)))
    train(model, validation=HELD_OUT, batch_size=10)
    assert {(10, True), (200, False)} <= modes and not {(10, False), (200, True)} & modes and not model.training


def test_patience_stops_the_run_and_restores_the_best_epoch(route):
    def run(**options):
        model, likelihood = network(), bbb.GaussianLikelihood(learn=True)
        return train(model, two_targets(), likelihood=likelihood, **route, **options), flat(model), flat(likelihood)

    history, *stopped = run(patience=2, **scripted(5, 6, 3, 3, 4, 1))
    assert (len(history), history.best_epoch) == (5, 3)
    assert_close(stopped, list(run(epochs=3)[1:]), rtol=0, atol=0)


def test_early_stopping_catches_overfitting_on_the_validation_data():
    x, y = two_classes()
    history = train(network([3, 2]), epochs=50, lr=0.05, validation=(x, 1 - y), patience=3)
    assert len(history) == history.best_epoch + 3 < 50
    assert history["val_nll"][history.best_epoch - 1] == min(history["val_nll"])


def test_without_patience_the_best_state_is_kept_but_not_restored():
    model, at_best = network(), network()
    history = train(model, **scripted(2, 1, 3))
    train(at_best, epochs=2)
    assert_close(history.best_state["model"], at_best.state_dict(), rtol=0, atol=0)
    assert not torch.equal(flat(model), flat(at_best))


def test_nan_is_never_the_best_score():
    assert train(network(), patience=2, **scripted(math.nan, 2, 1, math.nan)).best_epoch == 3
    assert train(network(), patience=2, **scripted(math.nan)).best_epoch is None


def test_a_scheduler_steps_once_an_epoch_and_a_plateau_sees_the_monitor(route):
    for schedule, expected in (
        (lambda optimizer: optim.lr_scheduler.ExponentialLR(optimizer, 0.5), 0.01 / 8),
        (lambda optimizer: optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0), 0.01 / 2),
    ):
        model = network()
        optimizer = optim.SGD(model.parameters(), lr=0.01)
        train(model, optimizer=optimizer, scheduler=schedule(optimizer), **scripted(2, 3, 1), **route)
        assert optimizer.param_groups[0]["lr"] == pytest.approx(expected)


def trained(**options):
    model = network(prior=MIXTURE)
    train(model, **options)
    return flat(model)


def test_a_seed_fixes_the_run_and_leaves_torchs_generator_alone(route):
    validation, state = DataLoader(TensorDataset(*HELD_OUT), batch_size=100), torch.get_rng_state()
    first = trained(seed=1, validation=validation, **route)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert torch.equal(trained(seed=1, on_epoch=lambda _: {"noise": torch.rand(())}, **route), first)
    assert not torch.equal(trained(seed=2, **route), first)


def test_without_a_seed_torchs_generator_gives_one_that_the_history_keeps():
    model = network(prior=MIXTURE)
    with bbb.seeded(0):
        history, second = train(model, seed=None), trained(seed=None)
    with bbb.seeded(0):
        assert torch.equal(trained(seed=None), flat(model))
    assert torch.equal(trained(seed=history.seed), flat(model)) and not torch.equal(second, flat(model))


def test_every_epoch_is_shuffled_afresh():
    model, orders = network(), []
    model.register_forward_hook(lambda module, x, _: orders.append(x[0][:, 0].tolist()) if module.training else None)
    train(model, epochs=2, batch_size=20)
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1])


def test_seeded_blocks_depend_on_every_seed_and_restore_the_generator(device):
    def draw(*seeds):
        with bbb.seeded(*seeds, device=device):
            return torch.rand((), device=device).item()

    with bbb.seeded(0, device=device):
        assert draw(1, 2) == draw(1, 2) and len({draw(1, 2), draw(2, 1), draw(12), draw(1, "a")}) == 4
        assert torch.rand((), device=device).item() == draw(0)


class Exploding(bbb.CategoricalLikelihood):
    """Multiplies the cost of one step by infinity."""

    def __init__(self, step):
        super().__init__()
        self.steps_left = step

    def nll(self, output, y):
        self.steps_left -= torch.is_grad_enabled()  # a checkpoint's probe is no step
        return super().nll(output, y) * (1 if self.steps_left else math.inf)


@pytest.mark.parametrize("step", [1, 2, 3])
def test_divergence_names_the_step_and_leaves_the_last_good_checkpoint(step, route, tmp_path):
    path, likelihood = tmp_path / "run.pt", Exploding(6 + step)
    with pytest.raises(bbb.DivergenceError, match=f"at step {step} of epoch 3"):
        trained(epochs=9, likelihood=likelihood, checkpoint=path, **route)
    assert likelihood.steps_left == step - 3  # it went no further than that epoch's end
    assert torch.equal(trained(likelihood=Exploding(-1), checkpoint=path, **route), trained(**route))


@pytest.mark.parametrize("part", [0, 1], ids=["model", "likelihood"])
def test_an_update_that_overflows_on_the_very_last_step_is_caught(part, route):
    parts = ordinary_network(), bbb.GaussianLikelihood(0.01, learn=True)
    optimizer = optim.SGD([{"params": module.parameters()} for module in parts], lr=1e-9)
    optimizer.param_groups[part]["lr"] = 1e38
    with pytest.raises(bbb.DivergenceError, match="at step 1 of epoch 1; try a lower learning rate"):
        train(parts[0], two_targets(), 1, parts[1], batch_size=20, optimizer=optimizer, **route)


def test_arguments_that_would_have_no_effect_are_refused():
    model = network()
    own, other = optim.SGD(model.parameters()), optim.SGD(network().parameters())
    schedule = optim.lr_scheduler.StepLR(other, 1)
    noise = {"data": two_targets(), "likelihood": bbb.GaussianLikelihood(learn=True)}
    for options, message in (
        ({"optimizer": other}, "optimizer holds none of this model's parameters"),
        ({"optimizer": own, "lr": 0.1}, r"give lr to your own optimizer, not to fit, got lr=0\.1"),
        ({"optimizer": own, **noise}, r"optimizer must hold likelihood\.parameters\(\) too"),
        ({"optimizer": own, "scheduler": schedule}, "scheduler must be built on the optimizer .* got StepLR"),
        ({"scheduler": schedule}, "scheduler must be built on the optimizer .* got StepLR"),
        ({"patience": 3}, "patience=3 needs validation data"),
    ):
        with pytest.raises(ValueError, match=message):
            train(model, **options)
    assert torch.equal(flat(model), flat(network()))


def test_other_mistakes_are_named():
    with pytest.raises(TypeError, match=r"optimizer must be built already.*got <class"):
        train(network(), optimizer=optim.SGD)
    with pytest.raises(ValueError, match=r"model must have parameters to train, got ReLU\(\)"):
        train(nn.ReLU())
    with pytest.raises(ValueError, match=r"monitor must be one of .*'val_error', got 'val_accuracy'"):
        train(network(), validation=HELD_OUT, monitor="val_accuracy")


def test_the_progress_bar_shows_only_if_asked(capsys):
    train(network(), progress=False)
    assert capsys.readouterr() == ("", "")
    train(network(), progress=True, validation=HELD_OUT)
    shown = capsys.readouterr().err
    assert "2/2" in shown and "val_nll=" in shown
