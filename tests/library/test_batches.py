import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from small_problems import flat, network, train, two_classes, two_targets
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import bbb
from bbb._fit.batches import Batches

X, Y = two_classes()


def loader(*tensors):
    return DataLoader(TensorDataset(*tensors), batch_size=8)


FORMS = {"tensors": lambda *pair: pair, "loader": loader}


def spoilt(values, bad):
    return torch.cat([values[:-1], torch.full_like(values[-1:], bad)])


@given(st.integers(1, 30), st.integers(1, 40))
def test_an_epoch_holds_each_row_once_beside_its_own_target(rows, batch_size):
    y = torch.arange(rows)
    batches = Batches("data", nn.Linear(1, 1), bbb.GaussianLikelihood(1.0), (y[:, None].float(), y), batch_size)
    xs, ys = zip(*batches, strict=True)
    assert len(ys) == len(batches) == math.ceil(rows / batch_size)
    assert all(len(batch) == batch_size for batch in ys[:-1])
    assert torch.cat(xs).flatten().tolist() == torch.cat(ys).tolist() and sorted(torch.cat(ys).tolist()) == y.tolist()


@pytest.mark.parametrize(
    "data",
    [(X.double().numpy(), Y.numpy()), [X.tolist(), Y.tolist()], (X, Y[:, None]), (X.clone().requires_grad_() * 1, Y)],
    ids=["arrays", "lists", "a column of labels", "features with a graph"],
)
def test_other_forms_of_the_same_data_train_alike(data, device):
    model, reference = network(), network()
    assert train(model, data, device=device).epochs == train(reference, (X, Y), device=device).epochs
    assert torch.equal(flat(model), flat(reference))


def test_a_loader_validates_as_its_tensors_do():
    for likelihood, pair in (bbb.CategoricalLikelihood(), (X, Y)), (bbb.GaussianLikelihood(1.0), two_targets()):
        loaded, whole = (
            train(network(init_sigma=0.3), pair, 2, likelihood, validation=form(*pair)) for form in FORMS.values()
        )
        assert loaded.epochs == [pytest.approx(epoch, rel=1e-6) for epoch in whole.epochs]


@pytest.mark.parametrize("argument", ["data", "validation"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (spoilt(X, math.nan), Y, "x in {} must be finite, got nan"),
        (X, spoilt(Y, 2), "y must hold labels from 0 to 1, got 2"),
        (X, spoilt(Y, -100), "y must hold labels from 0 to 1, got -100"),
        (X, Y.float(), "y must hold whole class numbers, got dtype torch.float32"),
        (X[:, :2], Y, r"x in {} \(torch.float32, shape \(\d+, 2\)\) does not fit the model"),
        (X.byte(), Y, r"x in {} \(torch.uint8, .* does not fit the model"),
    ],
)
def test_bad_data_is_named_and_spoils_no_weight(argument, form, x, y, message, device):
    model = network()
    with pytest.raises(ValueError, match=message.format(argument)):
        train(model, device=device, **{argument: FORMS[form](x, y)})
    assert flat(model).isfinite().all()


@pytest.mark.parametrize("argument", ["data", "validation"])
@pytest.mark.parametrize("form", FORMS)
def test_a_target_that_is_not_finite_is_named(argument, form):
    x, y = two_targets()
    given = {"data": (x, y), argument: FORMS[form](x, spoilt(y, math.inf))}
    with pytest.raises(ValueError, match=f"y in {argument} must be finite, got inf"):
        train(network(), likelihood=bbb.GaussianLikelihood(1.0), **given)


class Stream(IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"data": (X, Y[:5])}, ValueError, "data must have as many targets as inputs, .* got 5 and 20"),
        ({"data": (X[:0], Y[:0])}, ValueError, "data must have .* some of each, got 0 and 0"),
        ({"data": TensorDataset(X, Y)}, TypeError, r"data must be a pair \(x, y\), got TensorDataset"),
        ({"data": loader(X, Y, Y)}, TypeError, r"data must be a pair \(x, y\), got list of 3"),
        ({"data": DataLoader(X, batch_size=2)}, TypeError, "data must be a pair .* got Tensor"),
        ({"data": DataLoader(Stream())}, TypeError, "data needs a length"),
        ({"validation": loader(X[:0], Y[:0])}, ValueError, "validation must hold some examples"),
    ],
)
def test_data_in_the_wrong_form_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        train(network(), **given)
