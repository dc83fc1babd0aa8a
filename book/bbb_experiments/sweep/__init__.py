"""Searching a grid of settings, on this machine or on a Dask cluster, and ranking the runs without any test data."""

from .cost import cpu_seconds
from .grids import load, paper_grid, read
from .ranking import rank
