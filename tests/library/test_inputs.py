"""The models and data that people really have."""

from collections import UserDict
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from small_problems import flat, network, train, two_classes, two_targets
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader

import bbb

CLASSES = bbb.CategoricalLikelihood()
X, Y = two_classes()
A, B = X[:, :1], X[:, 1:]


def wrapped(forward):
    """``network()`` behind another way to take its input or give its output."""
    model = type("Net", (nn.Module,), {"forward": forward})()
    model.net = network()
    return model


def two_arguments(self, a, b, scale=1):
    return scale * self.net(torch.cat([a, b], 1))


FORMS = {
    "a dict as keywords": (two_arguments, {"b": B, "a": A, "scale": 1}),
    "a tokeniser's dict": (two_arguments, UserDict(a=A.tolist(), b=B.numpy())),
    "a tuple as arguments": (two_arguments, (A, B)),
    "a dict whole": (lambda self, x: two_arguments(self, **x), {"a": A, "b": B}),
    "a tuple whole": (lambda self, x: two_arguments(self, *x), (A.numpy(), B.numpy())),
    "arrays of one shape": (lambda self, *x: self.net(torch.stack(x, 1)), tuple(X.T.numpy())),
    "rows as arrays": (lambda self, x: self.net(x), tuple(X.numpy())),
    "nested": (lambda self, x: two_arguments(self, x["a"][0], x["b"]), {"a": (A,), "b": pd.DataFrame(B.numpy())}),
    "a data frame": (
        lambda self, x: self.net(x),
        pd.DataFrame(X.flip(0).double().numpy())[::-1].reset_index(drop=True),
    ),
    ".logits": (lambda self, x: SimpleNamespace(logits=self.net(x), cache=object()), X),
    "a dict with logits": (lambda self, x: {"logits": self.net(x)}, X),
}


@pytest.mark.filterwarnings("ignore:Creating a tensor from a list of numpy")
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_trains_and_predicts_as_one_tensor_does(form, fused):
    found = []
    for forward, x in FORMS[form], (lambda self, x: self.net(x), X):
        model = wrapped(forward)
        history = train(model, (x, pd.Series(Y)), validation=(x, Y), fused=fused)
        with bbb.seeded(0):
            predicted = bbb.predict(model, CLASSES, x, batch_size=7).probs, bbb.sample_outputs(model, x, 2)
        found.append((flat(model), history["val_nll"], *predicted))
    assert_close(*found)


@pytest.mark.parametrize("example", [lambda a, b, y: ((a, b), y), lambda a, b, y: {"a": a, "b": b, "labels": y}])
def test_a_loader_of_tuples_or_dicts(example):
    model, reference = wrapped(two_arguments), network()
    loader = DataLoader([*map(example, A, B, Y)], 8)
    expected = train(reference, DataLoader([*zip(X, Y, strict=True)], 8), validation=(X, Y))
    assert train(model, loader, validation=loader)["val_nll"] == pytest.approx(expected["val_nll"])


def test_a_frame_of_whole_numbers_and_flags_is_read_as_numbers_and_other_columns_are_named():
    frame = pd.DataFrame({"age": [3, 4], "rooms": pd.array([1, 2], "Int64"), "garden": [True, False]})
    expected = bbb.predict(network(), CLASSES, torch.tensor([[3.0, 1, 1], [4, 2, 0]]), at_mean=True).probs
    assert torch.equal(bbb.predict(network(), CLASSES, frame, at_mean=True).probs, expected)
    with pytest.raises(ValueError, match="the column 'garden' must hold numbers"):
        bbb.predict(network(), CLASSES, frame.assign(garden=["yes", "no"]))
    with pytest.raises(ValueError, match=r"x must be finite, got nan at index \[1, 1\]"):
        bbb.predict(network(), CLASSES, frame.assign(rooms=pd.array([1, None], "Int64")))


def test_faults_in_several_inputs_are_named():
    with pytest.raises(
        ValueError, match=r"x in data must hold arrays with one row for each example, got lengths \[5, 20\]"
    ):
        train(wrapped(two_arguments), ((A, B[:5]), Y))
    with pytest.raises(ValueError, match=r"x in data\['b'\] must be finite"):
        train(wrapped(two_arguments), ({"a": A, "b": B.abs() / 0}, Y))
    with pytest.raises(TypeError, match=r"one tensor, or something with \.logits, got tuple"):
        train(wrapped(lambda self, x: (self.net(x), x)))


def test_a_likelihood_of_ones_own_takes_several_outputs_and_targets():
    class Both(bbb.Likelihood):
        def nll(self, output, y):
            return CLASSES.nll(output["class"], y[0]) + bbb.GaussianLikelihood(1.0).nll(output["value"], y[1])

    model = wrapped(lambda self, x: {"class": self.net(x), "value": self.net(-x)})
    costs = train(model, (X, (Y, two_targets()[1])), 10, Both(), lr=0.05)["nll"]
    assert costs[-1] < 0.8 * costs[0]
    assert bbb.sample_outputs(model, X, 3, batch_size=7)["value"].shape == (3, 20, 2)


def test_a_validation_loader_is_scored_batch_by_batch_whatever_their_lengths():
    model, sizes = network(), []
    model.register_forward_hook(lambda _, x, __: sizes.append(len(x[0])))
    batches = [(X[:12].view(3, 4, 3), Y[:12].view(3, 4)), (X[12:].view(1, 8, 3), Y[12:].view(1, 8))]
    options = {"validation": DataLoader(batches, batch_size=None), "validation_samples": None, "batch_size": 2}
    scores = train(model, likelihood=bbb.CategoricalLikelihood(-1), **options).epochs[-1]
    assert max(sizes) == 3
    logits = bbb.to_ordinary(model)(X)
    assert scores["val_error"] == pytest.approx((logits.argmax(-1) != Y).float().mean().item())
    assert scores["val_nll"] == pytest.approx(CLASSES.nll(logits, Y).item() / 4)


@pytest.mark.parametrize("frozen_by", ["requires_grad", "the optimiser"])
@pytest.mark.parametrize("training", [False, True])
def test_a_frozen_body_stays_in_the_mode_that_it_was_given(training, frozen_by):
    body = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout()).train(training)
    model, modes = nn.Sequential(body, nn.Dropout().eval(), network()), set()
    body.requires_grad_(frozen_by != "requires_grad")
    model.register_forward_hook(lambda *_: modes.add((body[2].training, model[1].training)) if model.training else None)
    train(model, optimizer=torch.optim.Adam(model[2].parameters()))
    assert modes == {(training, True)} and body[1].num_batches_tracked == 6 * training and body.training == training


def test_labels_that_a_language_model_would_shift_are_refused():
    with pytest.raises(ValueError, match="are its input_ids; to predict the next token, shift them"):
        train(network(), DataLoader([{"input_ids": Y, "labels": Y}]))


@pytest.mark.filterwarnings("ignore:Creating a tensor from a list of numpy")
def test_lists_of_rows_are_not_taken_for_several_inputs():
    model = wrapped(lambda self, x, mask=None: self.net(x))
    assert bbb.predict(model, CLASSES, [X[0].numpy(), X[1].numpy()]).batch_shape == (2,)
    assert train(network(), (X, list(Y[:, None]))).epochs == train(network()).epochs


def test_a_loader_may_put_time_first_and_may_be_a_stream_that_runs_once():
    class Once(torch.utils.data.IterableDataset):
        def __iter__(self):
            return stream

    batches = [(X.view(5, 4, 3), Y[:4])] * 2
    stream = iter(batches)
    runs = [
        train(
            wrapped(lambda self, x: self.net(x.mean(0))), DataLoader(batches, None), validation=DataLoader(each, None)
        )
        for each in (batches, Once())
    ]
    assert runs[0].epochs == runs[1].epochs
