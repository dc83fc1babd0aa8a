"""Priors from what a model already knows: for fine-tuning, and for learning in stages."""

import copy
from typing import TypeVar

import torch
from torch import nn
from torch.nn.functional import softplus

from bbb import _checks as checks
from bbb.posterior import posteriors
from bbb.priors import CentredPrior

Model = TypeVar("Model", bound=nn.Module)


@torch.no_grad()
def centre_prior(model: Model, sigma: float | None = None) -> Model:
    """A copy of a Bayesian model whose prior is centred on its present means.

    Args:
        sigma: The prior's standard deviation. With None each weight has its present one, so that the posterior of the
            data so far becomes the prior for the next.

    Returns:
        The copy, with a :class:`CentredPrior` for each posterior. Those are part of its ``state_dict``, which
        therefore loads only into a model that has been through this function too.

    Example:
        >>> trained = torch.nn.Linear(3, 2)
        >>> to_fine_tune = bbb.centre_prior(bbb.convert(trained, pretrained=True), sigma=0.1)
        >>> next_stage = bbb.centre_prior(to_fine_tune)  # after training it
        >>> bbb.kl_divergence(next_stage).item()
        0.0
    """
    if sigma is not None:
        checks.positive("sigma", sigma)
    if not posteriors(model):
        raise ValueError(f"model must hold a Bayesian layer, got an ordinary {type(model).__name__}; convert it first")
    model = copy.deepcopy(model)
    for q in posteriors(model):
        q.prior = CentredPrior(q.mu, softplus(q.rho) if sigma is None else torch.full_like(q.mu, sigma))
    return model
