"""Two scikit-learn estimators for tables. They need the extra ``sklearn``, and nothing else in ``bbb`` imports them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.pipeline import make_union
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import bbb


class _Perceptron(BaseEstimator):
    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (50,),
        *,
        epochs: int | None = None,
        batch_size: int = 128,
        samples: int = 100,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.epochs = epochs
        self.batch_size = batch_size
        self.samples = samples
        self.random_state = random_state

    def _fit(self, X: NDArray, y: NDArray, outputs: int, likelihood: bbb.Likelihood) -> Self:
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        knots = min(max(10, len(X) // 5), 24)
        splines = [SplineTransformer(n_knots=knots)] if X.shape[1] == 1 and np.ptp(X) else []
        self.features_ = make_union(StandardScaler(), *splines).set_output(transform="default")
        data = self.features_.fit_transform(X), y
        sizes = [data[0].shape[1], *np.ravel(self.hidden_layer_sizes).tolist(), outputs]
        with bbb.seeded(self.seed_):
            model = bbb.BayesMLP(sizes, sampling="local").float()
            self.history_ = bbb.fit(model, likelihood, data, self.epochs, batch_size=self.batch_size, progress=False)
        self.model_, self.likelihood_ = model.double(), likelihood.double()  # so that no row depends on its batch
        return self

    def _predict(self, X: ArrayLike) -> Any:
        check_is_fitted(self, "model_")
        X = self.features_.transform(validate_data(self, X, reset=False, dtype=np.float64))
        with bbb.seeded(self.seed_, "prediction"):  # the same draws at every call
            return bbb.predict(self.model_, self.likelihood_, X, self.samples)


class BayesRegressor(MultiOutputMixin, RegressorMixin, _Perceptron):
    """A :class:`bbb.BayesMLP` on standardised columns and targets, trained by :func:`bbb.fit` with its defaults.

    If ``X`` is a single column, the network also gets a basis of splines over its range. On that column alone, the
    prior would keep it from following a curve that wiggles.

    Args:
        hidden_layer_sizes: The ReLUs of each hidden layer.
        epochs: As in :func:`bbb.fit`.
        batch_size: Likewise.
        samples: The draws that a prediction averages.
        random_state: Fixes the first weights and all the noise.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on rows of numbers in any units. ``y`` has one column or several."""
        self.target_names_ = list(getattr(y, "columns", ()))
        rows, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, multi_output=True)
        self.target_shape_, columns = targets.shape[1:], targets.reshape(len(rows), -1).astype(np.float64)
        self.target_scaler_ = StandardScaler().set_output(transform="default").fit(columns)
        return self._fit(rows, self.target_scaler_.transform(columns), columns.shape[1], bbb.GaussianLikelihood())

    def predict(self, X: ArrayLike, return_std: bool = False) -> NDArray | tuple[NDArray, NDArray]:
        """The predictive mean, and on request its standard deviation, noise included."""
        predictive = self.predict_distribution(X)
        return (predictive.mean.numpy(), predictive.stddev.numpy()) if return_std else predictive.mean.numpy()

    def predict_distribution(self, X: ArrayLike) -> bbb.PredictedValues:
        """The whole predictive distribution, in the target's units. ``icdf(0.05)`` and ``icdf(0.95)`` bound a 90% interval."""
        draws = self._predict(X).component_distribution
        scaler, shape = self.target_scaler_, (len(draws.loc), *self.target_shape_, -1)
        centre, scale = torch.tensor(scaler.mean_)[:, None], torch.tensor(scaler.scale_)[:, None]
        means, sigmas = centre + scale * draws.loc, scale * draws.scale
        predictive = bbb.PredictedValues.averaging(means.reshape(shape), sigmas.reshape(shape))
        if self.target_names_:
            predictive.columns = self.target_names_
        return predictive


class BayesClassifier(ClassifierMixin, _Perceptron):
    """As :class:`BayesRegressor`, and with its arguments, for classes."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on rows of numbers in any units. The labels may be strings."""
        rows, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y must hold two classes or more, got 1 class: {classes[0]!r}")
        self.classes_ = classes
        return self._fit(rows, labels, len(classes), bbb.CategoricalLikelihood())

    def predict(self, X: ArrayLike) -> NDArray:
        """The most probable of ``classes_``."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """The probability of each of ``classes_``, averaged over the draws."""
        return self._predict(X).probs.numpy()
