"""Trained networks, by way of the runner, so that a run that Table 1 has made is not made again."""

from torch import nn

import bbb
from bbb_experiments import runner
from bbb_experiments.experiment import Run
from bbb_experiments.mnist import Mnist
from bbb_experiments.mnist.weights import load_network
from bbb_experiments.records import Record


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
                runner.make_record(
                    settings, Run(workspace, runner.checkpoint_path(key, workspace), weights, run.progress)
                )
    return record, load_network(settings, weights, remedy="delete them to train again").to(workspace.device)
