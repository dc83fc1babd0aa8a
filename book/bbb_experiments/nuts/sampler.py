"""NumPyro's No-U-Turn sampler and its diagnostics. Importing this file needs the optional extra ``nuts``."""

import os
from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy.special import ndtri

from bbb_experiments.errors import MissingExtra
from bbb_experiments.nuts.network import potential
from bbb_experiments.runs import Arrays

os.environ.setdefault("JAX_PLATFORMS", "cpu")  # or JAX would take most of a GPU's memory, and not use it
try:
    import jax
    from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
    from numpyro.infer import NUTS
except ImportError as error:
    raise MissingExtra(f'NUTS needs NumPyro ({error}). In a clone, run: pip install ".[nuts]"') from None

# Colab's JAX 0.7 has it only in jax.experimental.
enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


def chain(start: np.ndarray, problem: tuple, seed: int, warmup: int, draws: int, depth: int, stop: int) -> Arrays:
    """One chain on the CPU, in double precision: a row for each of its first ``stop`` iterations, warm-up included.

    ``problem`` holds the arguments of :func:`potential` after the weights.
    """
    with enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        trace = _iterate(jax.random.key(seed), start, problem, stop, warmup=warmup, draws=draws, depth=depth)
        return {name: np.asarray(values)[:stop] for name, values in trace.items()}


def diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and the bulk effective sample size of Vehtari et al. (2021), for draws shaped (chain, draw, quantity)."""
    bulk, tails = _normal_scores(draws), _normal_scores(np.abs(draws - np.median(draws, axis=(0, 1))))
    r_hat = np.maximum(split_gelman_rubin(bulk), split_gelman_rubin(tails))
    half = draws.shape[1] // 2
    return r_hat, effective_sample_size(np.concatenate([bulk[:, :half], bulk[:, -half:]]))


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    ranks = scipy.stats.rankdata(draws.reshape(-1, draws.shape[-1]), axis=0)
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


@partial(jax.jit, static_argnames=("warmup", "draws", "depth"))
def _iterate(key: Any, start: Any, problem: tuple, stop: int, *, warmup: int, draws: int, depth: int) -> dict[str, Any]:
    """The whole chain is one compiled loop, which every chain and every data set of one size shares."""
    kernel = NUTS(potential_fn=lambda weights: potential(weights, *problem), max_tree_depth=depth)

    def row(state: Any) -> dict[str, Any]:
        return {
            "weights": state.z,
            "potential": state.potential_energy,
            "leapfrogs": state.num_steps,
            "divergent": state.diverging,
        }

    def iteration(number: int, carried: tuple) -> tuple:
        state = kernel.sample(carried[0], (), {})
        return state, {name: carried[1][name].at[number].set(value) for name, value in row(state).items()}

    first = kernel.init(key, warmup, start)
    blank = {name: jax.numpy.stack([value]).repeat(warmup + draws, axis=0) for name, value in row(first).items()}
    return jax.lax.fori_loop(0, stop, iteration, (first, blank))[1]
