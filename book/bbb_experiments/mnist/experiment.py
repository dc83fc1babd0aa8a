"""One MNIST run: train, then measure."""

from bbb_experiments.mnist import outcomes, training
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.runs import Arrays, Run


def run(settings: Mnist, run: Run) -> Arrays:
    trained = training.train(settings, run, settings.epochs)
    return trained.curves | outcomes.measure(settings, trained, run)


def replay(settings: Mnist, run: Run) -> Arrays:
    curves = training.train(settings, Run(run.workspace), epochs=1).curves
    whole_epoch = () if settings.chaotic else ("nll", "kl")
    return {name: curves[name] for name in ("first_costs", *whole_epoch)}
