"""Figures and tables that can be exported, cited and traced to the runs behind them."""

from bbb_experiments.presentation import style
from bbb_experiments.presentation.exhibits import OWN, Exhibit, Figure, Table
from bbb_experiments.presentation.markup import listed
from bbb_experiments.presentation.style import COLOURS, LABELS, subplots
