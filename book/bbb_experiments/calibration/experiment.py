"""One comparison. Its networks come by way of the runner, so that a finished run is not made again."""

from torch import nn

import bbb
from bbb_experiments import mnist
from bbb_experiments.calibration import outcomes
from bbb_experiments.calibration.methods import Methods
from bbb_experiments.calibration.settings import Calibration
from bbb_experiments.mnist import Mnist
from bbb_experiments.mnist.weights import load_network
from bbb_experiments.runs import Arrays, Record, Run, runner
from bbb_experiments.runs.backend import resolve


def run(settings: Calibration, run: Run) -> Arrays:
    images = outcomes.Inputs.load(run.workspace, settings.sgd.train_size, settings.rotated)  # before anything trains
    records, models = zip(*(trained(network, run) for network in settings.networks), strict=True)
    run.confirm(settings, records[0].noise != resolve((), run.workspace).noise, records[0].provenance["device"])
    bayesian, dropout, *members = models
    methods = Methods(bayesian, dropout, members, images.validation, settings.samples, settings.seed, run.workspace)
    return {name: records[2].arrays[name] for name in ("first_costs", "nll", "kl")} | outcomes.measure(methods, images)


def replay(settings: Calibration, run: Run) -> Arrays:
    return mnist.replay(settings.sgd, run)


def trained(settings: Mnist, run: Run) -> tuple[Record, nn.Module]:
    """A run's record, and its network at the best epoch. Weights that are gone are trained again; the record stays."""
    workspace = run.workspace
    key = runner.key_here(settings, workspace)
    path, weights = runner.record_path(key, workspace), runner.weights_path(key, workspace)
    # run_once would clear away the checkpoint of an interrupted second training.
    record = Record.load(path) if path.exists() else runner.run_once(settings, workspace, run.progress)
    if record.diverged:
        raise bbb.DivergenceError(f"{key} ({settings.method}, seed {settings.seed}): {record.summary['diverged']}")
    if not weights.exists():
        with runner.claim(key, workspace):
            if not weights.exists():
                again = Run(workspace, runner.checkpoint_path(key, workspace), weights, run.progress)
                runner.make_record(settings, again)
    return record, load_network(settings, weights, remedy="delete them to train again").to(workspace.device)
