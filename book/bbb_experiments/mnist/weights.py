"""Trained networks, from the files that runs leave and from the one that ships with the book."""

from pathlib import Path

import safetensors.torch
from torch import nn

from bbb_experiments.errors import UserError
from bbb_experiments.mnist.plans import recipe
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.runs import runner


def shipped_posterior() -> nn.Sequential:
    """The closed-form slab's network of 400 units and the first seed, at the epoch that validation chose."""
    settings = recipe("slab", "paper")
    path = runner.SHIPPED / "mnist" / f"{runner.shipped_record(settings).key}.safetensors"
    return load_network(settings, path, remedy="install the package again")


def load_network(settings: Mnist, weights: Path, remedy: str) -> nn.Sequential:
    """The settings' network with these weights. If they cannot be read, the error ends with the remedy."""
    model = settings.network()
    try:
        model.load_state_dict(safetensors.torch.load_file(weights))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise UserError(f"the weights {weights} cannot be read ({error}); {remedy}") from error
    return model
