"""One rule for data frames: columns are matched by name, or refused."""

import pickle

import pandas as pd
import pytest
import torch
from small_problems import flat, network, train, two_classes, two_targets
from test_inputs import two_arguments, wrapped

import bbb

CLASSES = bbb.CategoricalLikelihood()
X, Y = two_classes()
FRAME = pd.DataFrame(X.numpy(), columns=list("abc"))


def probabilities(model, x):
    return bbb.predict(model, CLASSES, x, at_mean=True).probs


@pytest.mark.parametrize(
    "later", [lambda m: m, lambda m: bbb.prune(m, 0.1), lambda m: pickle.loads(pickle.dumps(m)), bbb.to_ordinary]
)
def test_the_names_stay_with_the_model(later):
    train(model := network(), (FRAME, Y))
    model = later(model)
    assert torch.equal(probabilities(model, FRAME[list("cab")]), probabilities(model, X))
    for other in FRAME.rename(columns={"a": "z"}), FRAME.assign(d=1), FRAME[list("aab")]:
        with pytest.raises(ValueError, match=r"the columns that the model was fitted on, \['a', 'b', 'c'\], got"):
            probabilities(model, other)


def test_validation_and_a_second_fit_are_matched_too():
    found = []
    for later in FRAME, FRAME[list("cab")]:
        first = train(model := network(), (FRAME, Y), validation=(later, Y))
        train(model, (later, Y))
        found.append((first.epochs, flat(model).tolist()))
    assert found[0] == found[1]


def test_so_are_frames_inside_a_tuple():
    train(model := wrapped(two_arguments), ((FRAME[["a"]], FRAME[["b", "c"]]), Y))
    assert torch.equal(probabilities(model, (FRAME[["a"]], FRAME[["c", "b"]])), probabilities(model.net, X))


def test_so_are_targets_whatever_their_dtypes():
    targets, noise = pd.DataFrame(two_targets()[1].numpy(), columns=list("uv")), bbb.GaussianLikelihood(1.0)
    train(model := network(), (FRAME, targets), likelihood=noise)
    predictive = bbb.predict(model, noise, FRAME, 2)
    assert torch.equal(
        predictive.log_prob(targets[["v", "u"]].astype("Float32")), predictive.log_prob(two_targets()[1])
    )


def test_rows_may_not_change_places():
    for data in (FRAME, pd.Series(Y)[::-1]), ((FRAME[["a"]], FRAME[["b", "c"]][::-1]), Y):
        with pytest.raises(ValueError, match="rows in different orders"):
            train(wrapped(two_arguments), data)


def test_a_whole_number_is_kept_or_refused():
    frame, model = FRAME.assign(a=20_000_001), network()
    with pytest.raises(ValueError, match="'a' holds whole numbers up to 20,000,001, which would be rounded"):
        probabilities(model, frame)
    seen = []
    model.double().register_forward_pre_hook(lambda _, x: seen.append(x[0][0, 0].item()))
    probabilities(model, frame)
    assert seen == [20_000_001]


def test_a_fit_that_is_refused_fixes_no_names():
    with pytest.raises(ValueError, match="lr must be"):
        train(model := network(), (FRAME, Y), lr=-1)
    train(model, (renamed := FRAME.rename(columns={"a": "z"}), Y))
    assert torch.equal(probabilities(model, renamed[list("cbz")]), probabilities(model, X))
