"""Bayes by Backprop: neural networks with a distribution over every weight (Blundell et al., 2015)."""

from bbb.conversion import convert
from bbb.convolutions import BayesConv1d, BayesConv2d
from bbb.diagnostics import FitWarning
from bbb.distributions import PredictedClasses, PredictedLabels, PredictedValues
from bbb.export import to_ordinary
from bbb.history import History
from bbb.layers import BayesLayer, BayesLinear, BayesMLP
from bbb.likelihoods import BernoulliLikelihood, CategoricalLikelihood, GaussianLikelihood, Likelihood
from bbb.objectives import Loss, kl_divergence, kl_weights, negative_elbo
from bbb.posterior import GaussianPosterior, mean_weights, one_draw, posteriors
from bbb.prediction import predict, sample_outputs
from bbb.priors import CentredPrior, GaussianPrior, Prior, ScaleMixturePrior
from bbb.pruning import prune, signal_to_noise
from bbb.seeding import seeded
from bbb.training import DivergenceError, fit
from bbb.transfer import centre_prior

__all__ = [
    "BayesConv1d",
    "BayesConv2d",
    "BayesLayer",
    "BayesLinear",
    "BayesMLP",
    "BernoulliLikelihood",
    "CategoricalLikelihood",
    "CentredPrior",
    "DivergenceError",
    "FitWarning",
    "GaussianLikelihood",
    "GaussianPosterior",
    "GaussianPrior",
    "History",
    "Likelihood",
    "Loss",
    "PredictedClasses",
    "PredictedLabels",
    "PredictedValues",
    "Prior",
    "ScaleMixturePrior",
    "centre_prior",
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
