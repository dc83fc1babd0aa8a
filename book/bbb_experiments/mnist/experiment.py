"""One MNIST run: train, then measure."""

from contextlib import suppress

import numpy as np
from torch import Tensor

from bbb_experiments.mnist import outcomes, training
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.runs import Arrays, Run


def run(settings: Mnist, run: Run) -> Arrays:
    trained = training.train(settings, run, settings.epochs)
    return trained.curves | outcomes.measure(settings, trained, run)


def replay(settings: Mnist, run: Run) -> Arrays:
    """The first epoch's costs. A chaotic run stops after its first steps: rounding could make the rest diverge."""
    if settings.chaotic:
        likelihood = _StoppingLikelihood()
        with suppress(_StepsNotedError):
            training.train(settings, Run(run.workspace), 1, likelihood)
        return {"first_costs": np.array([cost.item() for cost in likelihood.first_costs])}
    curves = training.train(settings, Run(run.workspace), epochs=1).curves
    return {name: curves[name] for name in ("first_costs", "nll", "kl")}


class _StepsNotedError(Exception):
    """Leaves ``bbb.fit`` in the middle of an epoch."""


class _StoppingLikelihood(training.NotingLikelihood):
    capturable = False  # a graph would not raise

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        if len(self.first_costs) == training.FIRST_STEPS:
            raise _StepsNotedError
        return super().nll(output, y)
