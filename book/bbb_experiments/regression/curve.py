r"""The paper's curve, with one :math:`\epsilon` for each point:

.. math:: y = x + 0.3 \sin 2\pi(x + \epsilon) + 0.3 \sin 4\pi(x + \epsilon) + \epsilon
"""

import numpy as np

EPSILON_SD = 0.02
EDGE = 0.5  # the training inputs lie between 0 and here
FAR = 1.2
GRID = np.arange(-10, 61) / 50  # where predictions are kept: -0.2 to FAR
ON_DATA = (GRID >= 0) & (GRID <= EDGE)

Points = tuple[np.ndarray, np.ndarray]


def curve(x: np.ndarray, epsilon: np.ndarray | float = 0.0) -> np.ndarray:
    return x + 0.3 * np.sin(2 * np.pi * (x + epsilon)) + 0.3 * np.sin(4 * np.pi * (x + epsilon)) + epsilon


def training_data(points: int, seed: int, gap: tuple[float, float] | None = None) -> Points:
    """Columns x and y, with x uniform between 0 and ``EDGE``, but never inside ``gap``."""
    generator = np.random.default_rng([seed, 0])
    start, end = gap or (0.0, 0.0)
    x = generator.uniform(0, EDGE - (end - start), points)
    return _observe(x + (end - start) * (x >= start), generator)


def held_out_data(seed: int) -> Points:
    """Fresh observations, a thousand to each unit of x, from 0 to ``FAR``."""
    return _observe((np.arange(round(1000 * FAR)) + 0.5) / 1000, np.random.default_rng([seed, 1]))


def _observe(x: np.ndarray, generator: np.random.Generator) -> Points:
    y = curve(x, generator.normal(0, EPSILON_SD, len(x)))
    return x[:, None].astype(np.float32), y[:, None].astype(np.float32)
