"""Bayes by Backprop: neural networks with a distribution over every weight (Blundell et al., 2015)."""

import sys

from bbb._fit import history
from bbb._fit.history import History
from bbb._fit.journal import DivergenceError
from bbb._fit.noise import FitWarning
from bbb._torch import drawn
from bbb._torch.seeding import seeded
from bbb.conversion.converting import convert
from bbb.conversion.export import to_ordinary
from bbb.conversion.transfer import centre_prior
from bbb.convolutions import BayesConv1d, BayesConv2d
from bbb.distributions import PredictedClasses, PredictedLabels, PredictedValues
from bbb.elbo import Loss, kl_divergence, kl_weights, negative_elbo
from bbb.layers import BayesLayer, BayesLinear, BayesMLP
from bbb.likelihoods import BernoulliLikelihood, CategoricalLikelihood, GaussianLikelihood, Likelihood
from bbb.posterior import GaussianPosterior, mean_weights, one_draw, posteriors
from bbb.prediction import predict, sample_outputs
from bbb.priors import CentredPrior, GaussianPrior, Prior, ScaleMixturePrior
from bbb.pruning import prune, signal_to_noise
from bbb.training import fit

# A file that ``torch.save`` wrote names the module that held each class at the time.
sys.modules["bbb.drawn"], sys.modules["bbb.history"] = drawn, history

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
