"""Small fits, in which Python can cost more than the arithmetic. The table is made up, and has Concrete's shape."""

import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from torch import Tensor, nn

import bbb
from bbb.sklearn import BayesRegressor

ROWS, TEST_ROWS, COLUMNS, UNITS, BATCH, DRAWS = 927, 103, 8, 50, 128, 100
DEFAULT_EPOCHS = 1000  # what fit chooses for so many rows

Case = Callable[[], object]


def seconds(rounds: int, epochs: int = DEFAULT_EPOCHS) -> tuple[list[str], np.ndarray]:
    """The cases' names, and their times with a column for each round. Fewer ``epochs`` shorten every fit alike."""
    found = cases(epochs)
    for warm_up in cases(1).values():
        warm_up()
    return list(found), np.array([[_timed(case) for case in found.values()] for _ in range(rounds)]).T


def cases(epochs: int) -> dict[str, Case]:
    x, test = torch.randn(ROWS + TEST_ROWS, COLUMNS).split(ROWS)
    y = x.sin().sum(1, keepdim=True) + 0.3 * torch.randn(ROWS, 1)
    ordinary, bayesian, noise = _ordinary(), _bayesian(), bbb.GaussianLikelihood(0.3)

    def in_epochs_of(batches: int) -> Case:
        rows, count = 92 * batches, max(1, 4 * epochs // batches)
        data = x[:rows], y[:rows]
        return lambda: bbb.fit(_bayesian(), bbb.GaussianLikelihood(), data, count, batch_size=92, progress=False)

    return {
        "fit": lambda: BayesRegressor(epochs=None if epochs == DEFAULT_EPOCHS else epochs).fit(x.numpy(), y.numpy()),
        "loop": lambda: _by_hand(x, y, epochs),
        "mlp-regressor": lambda: _by_scikit_learn(x, y, epochs),
        **({"ivon": lambda: _by_ivon(x, y, epochs)} if find_spec("ivon") else {}),
        "one-batch-epochs": in_epochs_of(1),
        "ten-batch-epochs": in_epochs_of(10),
        "predict": lambda: [bbb.predict(bayesian, noise, test, DRAWS) for _ in range(20)],
        "passes": torch.no_grad()(lambda: [ordinary(test) for _ in range(20 * DRAWS)]),
    }


def _timed(case: Case) -> float:
    start = time.perf_counter()
    case()
    return time.perf_counter() - start


def _ordinary() -> nn.Module:
    return nn.Sequential(nn.Linear(COLUMNS, UNITS), nn.ReLU(), nn.Linear(UNITS, 1))


def _bayesian() -> nn.Module:
    return bbb.BayesMLP([COLUMNS, UNITS, 1], sampling="local")  # the estimator's


def _by_hand(x: Tensor, y: Tensor, epochs: int) -> None:
    adam = torch.optim.Adam((model := _ordinary()).parameters())
    for _ in range(epochs):
        for rows in torch.randperm(ROWS).split(BATCH):
            adam.zero_grad()
            nn.functional.mse_loss(model(x[rows]), y[rows]).backward()
            adam.step()


def _by_ivon(x: Tensor, y: Tensor, epochs: int) -> None:
    import ivon

    descent = ivon.IVON((model := _ordinary()).parameters(), lr=0.01, ess=ROWS)
    for _ in range(epochs):
        for rows in torch.randperm(ROWS).split(BATCH):
            with descent.sampled_params(train=True):
                descent.zero_grad()
                nn.functional.mse_loss(model(x[rows]), y[rows]).backward()
            descent.step()


def _by_scikit_learn(x: Tensor, y: Tensor, epochs: int) -> None:
    never_stopping = MLPRegressor(hidden_layer_sizes=UNITS, batch_size=BATCH, max_iter=epochs, n_iter_no_change=epochs)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        never_stopping.fit(x.numpy(), y.numpy().ravel())
