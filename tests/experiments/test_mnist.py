"""The MNIST experiment: its split, what a record holds, and the statistics drawn from it."""

import math
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

import bbb
from bbb_experiments import mnist
from bbb_experiments.data import CHECKSUMS, load_mnist
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import Mnist, outcomes, statistics, training
from bbb_experiments.runs import Run, runner
from bbb_experiments.workspace import Workspace

SMALL = {"units": 24, "epochs": 4, "train_size": 600, "lr": 0.01, "test_samples": 2}


@pytest.fixture(scope="module")
def workspace(any_data, tmp_path_factory, device):
    return Workspace.open("smoke", tmp_path_factory.mktemp("mnist"), any_data, str(device))


def test_the_split_is_the_papers(real_data):
    images, digits = mnist.split(real_data), load_mnist(real_data)
    assert [len(y) for _, y in images] == [50_000, 10_000, 10_000]
    assert images.train[0].max() == pytest.approx(255 / 126)
    assert torch.equal(images.validation[1], digits.train_labels[50_000:])
    assert torch.equal(images.test[1], digits.test_labels)


@pytest.mark.parametrize(
    "own",
    [{"method": name} for name in ("sgd", "weight-decay", "dropout", "gaussian", "mixture")]
    + [{"sampling": "local"}, {"optimizer": "sgd", "samples": 2, "lr": 0.003, "schedule": "constant"}],
    ids=str,
)
def test_every_method_learns(workspace, any_data, own):
    [record] = workspace.records([Mnist(**SMALL | own | {"epochs": 12})])
    assert record.summary["test_error"] < 45  # chance is 90
    assert record.provenance["device"] == torch.device(workspace.device).type
    assert (record.summary["complexity_cost"] > 0) == (own.get("method", "mixture") in ("gaussian", "mixture"))


@pytest.mark.parametrize("sampling", ["weights", "local"])
def test_the_plain_step_learns_too_and_has_a_key_of_its_own(workspace, any_data, kernel, sampling):
    here = [Workspace.open("smoke", workspace.out, any_data, "cpu", fused=fused) for fused in (True, False)]
    fused, plain = (place.records([Mnist(**SMALL, sampling=sampling)])[0] for place in here)
    assert fused.arrays["first_costs"][0] != plain.arrays["first_costs"][0]
    assert (fused.noise, plain.noise) == ("threefry", "torch-cpu")
    assert plain.arrays["nll"][-1] == pytest.approx(fused.arrays["nll"][-1], rel=0.3)


def test_a_graph_may_replay_the_likelihood_only_once_it_has_the_first_costs():
    likelihood, allowed = mnist.training.NotingLikelihood(), []
    for _ in range(10):
        allowed.append(likelihood.capturable)
        likelihood.nll(torch.zeros(1, 10), torch.tensor([0]))
    assert allowed == [False] * 8 + [True] * 2 and len(likelihood.first_costs) == 8


def test_the_replay_of_a_chaotic_run_stops_before_its_epoch_can_diverge(workspace, monkeypatch):
    settings = Mnist(**SMALL | {"method": "sgd", "optimizer": "sgd", "batch_size": 32})
    whole = training.train(settings, Run(workspace), epochs=1).curves["first_costs"]
    nll, factors = bbb.CategoricalLikelihood.nll, iter([1] * 8)
    monkeypatch.setattr(bbb.CategoricalLikelihood, "nll", lambda *given: nll(*given) * next(factors, math.nan))
    assert Run(workspace).replay(settings)["first_costs"] == pytest.approx(whole)


def test_the_kept_weights_are_the_chosen_epochs_and_give_the_recorded_answers(workspace, any_data):
    settings = Mnist(**SMALL | {"method": "sgd", "lr": 0.1, "schedule": "constant", "epochs": 12})
    [record] = workspace.records([settings])
    model, images = settings.network(), mnist.split(any_data, size=600)
    model.load_state_dict(safetensors.torch.load_file(runner.weights_path(record.key, workspace)))
    assert (model(images.validation[0]).argmax(1) != images.validation[1]).float().mean() == pytest.approx(
        record.arrays["val_error"].min()
    )
    np.testing.assert_array_equal(model(images.test[0]).argmax(1), record.arrays["best_predicted"])
    assert record.summary["test_error"] == pytest.approx(
        100 * record.arrays["test_error"][record.summary["best_epoch"] - 1]
    )
    assert record.summary["last_test_error"] == pytest.approx(100 * record.arrays["test_error"][-1])


def test_a_search_never_reads_the_test_set_and_trains_the_same(workspace, any_data, monkeypatch):
    [reported] = workspace.records([Mnist(**SMALL)])
    whole = training.split
    monkeypatch.setattr(training, "split", lambda *arguments: whole(*arguments)._replace(test=None))
    [searched] = workspace.records([Mnist(**SMALL, test=False)])
    assert not [name for name in [*searched.summary, *searched.arrays] if "test" in name]
    np.testing.assert_allclose(searched.arrays["nll"], reported.arrays["nll"], rtol=1e-4)


def test_tables_and_figures_say_what_the_records_hold(workspace, any_data):
    sgd, dropout, mixture, second = records = [
        replace(record, data=CHECKSUMS["mnist"])  # even if they are of the generated images
        for record in workspace.records(
            [*(Mnist(**SMALL, method=name) for name in ("sgd", "dropout", "mixture")), Mnist(**SMALL, seed=1)]
        )
    ]
    table = mnist.table1(records, "smoke").data.set_index(["method", "units"])
    assert table["ours"]["mixture", 24] == pytest.approx(
        (mixture.summary["test_error"] + second.summary["test_error"]) / 2
    )
    shown = mnist.table1(records, "smoke").frame.set_index(["Method", "Units"]).loc["Scale mixture", 24]
    low, high = sorted(each.summary["test_error"] for each in (mixture, second))
    assert (shown["Paper"], shown["Range"]) == ("–", f"{low:.2f}–{high:.2f}")
    first_seed = mnist.table2(records, "smoke").data.at[0.0, "mixture, seed 0"]
    assert first_seed == pytest.approx(mixture.summary["last_test_error"])
    pruned = mnist.pruning.curves(records)
    assert pruned[0.0]["one-draw", "snr"] == pytest.approx(statistics.mean([mixture, second], "last_test_error"))
    assert pruned[0.0]["dropout", "magnitude"] == pytest.approx(dropout.summary["last_test_error"])
    assert pruned[0.75]["one-draw", "snr"] < pruned[0.75]["one-draw", "random"]
    np.testing.assert_allclose(mnist.figure2(records, "smoke").data["sgd"][0], 100 * sgd.arrays["test_error"])
    assert (mnist.figure3(records, "smoke").data.sum() * 0.005).tolist() == pytest.approx([1, 1, 2])  # one a seed
    figure4 = mnist.figure4(records, "smoke")
    assert (0.02 * figure4.data.groupby("seed")["density"].sum()).tolist() == pytest.approx([1, 1], abs=1e-3)
    assert figure4.figure.axes[1].get_xlim() == (-7.5, 2)  # the paper's
    assert mixture.arrays["snr_counts"].sum() == 785 * 24 + 25 * 24 + 25 * 10


@pytest.mark.filterwarnings("ignore:Sparse")
def test_the_sparse_file_holds_the_whole_network():
    model = bbb.to_ordinary(bbb.prune(Mnist(units=8).network(), 0.9))
    stored = outcomes.sparse_tensors(model)
    for name, value in model.state_dict().items():
        parts = [stored.get(f"{name}.{part}") for part in ("crow_indices", "col_indices", "values")]
        found = stored[name] if value.ndim == 1 else torch.sparse_csr_tensor(*parts, value.shape).to_dense()
        assert torch.equal(found, value)


def test_all_methods_start_from_the_same_weights():
    dropout, mixture = (Mnist(method=name, units=8).network() for name in ("dropout", "mixture"))
    assert [layer.p for layer in dropout if isinstance(layer, torch.nn.Dropout)] == [0.2, 0.5, 0.5]
    for weight, posterior in zip(dropout.parameters(), bbb.posteriors(mixture), strict=True):
        assert torch.equal(weight, posterior.mu)
    assert mixture[0].weight.prior == bbb.ScaleMixturePrior(0.5, math.exp(-1), math.exp(-6))


@pytest.mark.parametrize(("beta2", "betas"), [(None, (0.9, 0.999)), (0.95, (0.9, 0.95))])
def test_beta2_reaches_adam(beta2, betas):
    settings = Mnist(units=4, beta2=beta2)
    assert settings.optimizer_for(settings.network()).defaults["betas"] == betas


@pytest.mark.parametrize(
    ("changes", "row"),
    [
        ({}, "mixture"),
        ({"kl_scale": 0.1}, "scaled"),
        ({"neg_log_sigma1": 3}, "scaled"),
        ({"sampling": "local"}, "local"),
        ({"closed_form": "slab"}, "mixture"),
    ],
)
def test_a_departure_from_the_papers_objective_has_a_row_of_its_own(changes, row):
    assert Mnist(**changes).row == row


@pytest.mark.parametrize("scale", ["smoke", "quick", "paper"])
def test_every_scale_has_table1s_rows_under_the_studys_optimisers(scale):
    cells = {(cell.row, cell.optimizer) for cell in map(statistics.Cell.of, mnist.all_runs(scale))}
    bayesian = {(row, "adam") for row in ("gaussian", "mixture", "five-draws")}
    assert cells == {("sgd", "sgd"), ("dropout", "sgd"), *bayesian}
    assert {statistics.Cell.of(run).row for run in mnist.compared(scale)} == {"sgd", "dropout", "mixture"}


@pytest.mark.parametrize("row", ["mixture", "two-draws", "five-draws", "slab", "local", "scaled", "gaussian"])
def test_each_estimator_has_a_row_of_its_own(row):
    assert statistics.Cell.of(mnist.recipe(row, "paper")).row == row


def test_the_table_of_settings_has_a_line_for_each_recipe():
    frame = mnist.settings_table([*mnist.plan("paper"), *mnist.controls("paper")], "paper").frame
    settings = dict(frame.to_numpy())
    assert len(settings) == len(frame)
    assert "`samples=5`" in settings["Scale mixture, five draws"] and "closed_form" not in settings["Scale mixture"]
    assert len(mnist.settings_table([Mnist(lr=0.1), Mnist(lr=0.2)], "paper").frame) == 2


def test_a_shortened_run_keeps_the_ratio_of_its_rates():
    assert mnist.plans.shortened(Mnist(lr=1e-3, rho_lr=3e-3), {"lr": 1e-2}) == Mnist(lr=1e-2, rho_lr=3e-2)
    assert mnist.plans.shortened(Mnist(method="dropout")).rho_lr is None


@pytest.mark.parametrize(
    "bad",
    [
        {"method": "bbb"},
        {"method": "sgd", "pi": 0.5},
        {"pi": 50},
        {"epochs": 2.5},
        {"optimizer": "lion"},
        {"test": "no"},
    ]
    + [
        {"method": "dropout", "hidden_dropout": 1},
        {"schedule": "step"},
        {"init_sigma": 0},
        {"lr": None},
        {"method": []},
        {"beta2": 1},
        {"optimizer": "sgd", "beta2": 0.9},
    ],
    ids=str,
)
def test_bad_settings_are_named(bad):
    with pytest.raises(UserError, match=list(bad)[-1]):
        Mnist(**bad)


def test_rho_has_its_own_rate():
    settings = mnist.Mnist(units=4, lr=0.1, rho_lr=0.5)
    model = settings.network()
    rates = {p: group["lr"] for group in settings.optimizer_for(model).param_groups for p in group["params"]}
    assert {(name.rpartition(".")[2], rates[p]) for name, p in model.named_parameters()} == {("mu", 0.1), ("rho", 0.5)}


def test_a_curve_of_averaged_draws_scores_the_first_epochs_every_nth_and_the_last(any_data, tmp_path):
    small = mnist.Mnist(units=4, epochs=8, train_size=64, test_samples=1, test=False)
    at_mean, drawn = Workspace.open("smoke", tmp_path, any_data).train([small, small.replace(curve_samples=3)])
    scored = [epoch for epoch, cost in enumerate(drawn.arrays["val_nll"], start=1) if not math.isnan(cost)]
    assert scored == [1, 2, 3, 6, 8] and drawn.summary["best_epoch"] in scored
    assert drawn.arrays["nll"].tolist() == at_mean.arrays["nll"].tolist()
    assert drawn.arrays["val_nll"][0] != at_mean.arrays["val_nll"][0]


def test_a_record_counts_the_weights_that_pruning_leaves_to_each_pixel(workspace, any_data):
    [record] = workspace.records([Mnist(**SMALL)])
    kept, weights = record.arrays["kept_by_pixel"], 24 * (785 + 25 + 10) + 10
    assert kept.shape == (len(record.arrays["fractions"]), 784) and (kept[0] == 24).all()
    assert (np.diff(kept, axis=0) <= 0).all()
    left = (1 - record.arrays["fractions"]) * weights
    assert (kept.sum(1) <= left + 1).all() and (kept.sum(1) >= left - (weights - 24 * 784) - 1).all()
