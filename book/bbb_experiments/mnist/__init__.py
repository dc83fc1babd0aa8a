"""Classification and pruning on MNIST: Tables 1 and 2, Figures 2 to 4."""

from bbb_experiments.mnist.settings import Mnist

__all__ = ["Mnist"]
