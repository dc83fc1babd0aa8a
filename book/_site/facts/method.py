"""The numbers in the prose of method.ipynb that do not come from its own training."""

import math

import bbb
from bbb_experiments import mnist

batches = math.ceil(50_000 / mnist.recipe("mixture", "paper").batch_size)  # in an epoch of the training images
first_ten = sum(bbb.kl_weights(batches, "geometric")[:10])
