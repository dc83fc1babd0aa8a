"""Bayes by Backprop: neural networks with a distribution over every weight (Blundell et al., 2015)."""

from bbb.conversion import convert
from bbb.convolutions import BayesConv1d, BayesConv2d
from bbb.export import to_ordinary
from bbb.history import History
from bbb.layers import BayesLayer, BayesLinear, BayesMLP
from bbb.likelihoods import CategoricalLikelihood, GaussianLikelihood, Likelihood
from bbb.objectives import Loss, kl_divergence, kl_weights, negative_elbo
from bbb.posterior import GaussianPosterior, mean_weights, one_draw, posteriors
from bbb.prediction import predict, sample_outputs
from bbb.priors import GaussianPrior, Prior, ScaleMixturePrior
from bbb.pruning import prune, signal_to_noise
from bbb.training import DivergenceError, fit, seeded

__all__ = [
    "BayesConv1d",
    "BayesConv2d",
    "BayesLayer",
    "BayesLinear",
    "BayesMLP",
    "CategoricalLikelihood",
    "DivergenceError",
    "GaussianLikelihood",
    "GaussianPosterior",
    "GaussianPrior",
    "History",
    "Likelihood",
    "Loss",
    "Prior",
    "ScaleMixturePrior",
    "convert",
    "fit",
    "kl_divergence",
    "kl_weights",
    "mean_weights",
    "negative_elbo",
    "one_draw",
    "posteriors",
    "predict",
    "prune",
    "sample_outputs",
    "seeded",
    "signal_to_noise",
    "to_ordinary",
]
