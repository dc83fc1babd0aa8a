"""The estimators behave as scikit-learn's do, and need no tuning."""

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.utils.estimator_checks import parametrize_with_checks

from bbb.sklearn import BayesClassifier, BayesRegressor


@parametrize_with_checks([kind(epochs=25, samples=3) for kind in (BayesRegressor, BayesClassifier)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("curve", "points", "noise"),
    [(lambda x: x**3, 32, 5), (lambda x: np.sin(2 * x), 60, 0.1), (lambda x: np.sin(3 * x), 100, 0.1)],
    ids=["cubic", "wiggles", "four wiggles"],
)
def test_a_small_curve_is_within_twice_a_gaussian_processs_error(curve, points, noise):
    random = np.random.default_rng(0)
    x = random.uniform(-4, 4, (points, 1))
    y, grid = curve(x[:, 0]) + random.normal(0, noise, points), np.linspace(x.min(), x.max(), 200)
    process = GaussianProcessRegressor(
        kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel(0.1), normalize_y=True
    )
    ours, theirs = (
        np.sqrt(np.mean((each.fit(x, y).predict(grid[:, None]) - curve(grid)) ** 2))
        for each in (BayesRegressor(random_state=0), process)
    )
    assert ours < 2 * theirs


def test_a_line_goes_on_beyond_its_data_with_a_growing_doubt():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, (100, 1))
    regressor = BayesRegressor(random_state=0).fit(x, 2 * x[:, 0] + random.normal(size=100))
    (_, far), (near_sd, far_sd) = regressor.predict([[5], [20]], return_std=True)
    assert abs(far - 40) < 2 * far_sd and far_sd > 2 * near_sd


def test_a_frame_of_targets_is_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 100], size=(20, 2)), columns=["u", "v"])
    predictive = BayesRegressor(epochs=2).fit(frame, frame).predict_distribution(frame)
    assert predictive.log_prob(frame[["v", "u"]]).equal(predictive.log_prob(frame))


def test_predictions_are_in_the_targets_units():
    x = np.random.default_rng(0).normal(size=(50, 2))
    plain, scaled = (
        BayesRegressor(epochs=5, random_state=0).fit(a * x + b, a * x[:, 0] + b) for a, b in ((1, 0), (1024, 1e6))
    )
    (mean, sd), predictive = plain.predict(x, return_std=True), scaled.predict_distribution(1024 * x + 1e6)
    assert (predictive.mean.numpy() - 1e6) / 1024 == pytest.approx(mean, abs=1e-3)
    assert predictive.stddev.numpy() / 1024 == pytest.approx(sd, rel=1e-3)


def test_frames_and_string_labels():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["size", "age"])
    labels = np.where(frame["size"] > 0, "large", "small")
    classifier = BayesClassifier(epochs=60, random_state=0).fit(frame, labels)
    assert list(classifier.classes_) == ["large", "small"] and classifier.score(frame, labels) > 0.9
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(frame[["age", "size"]])
