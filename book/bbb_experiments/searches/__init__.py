"""The searches that chose the book's settings. Each is a TOML file of grids, and a CSV table of its runs' scores.

To run one and write its table, which then differs from the committed one only if the runs do:

.. code-block:: bash

    bbb-reproduce sweep book/bbb_experiments/searches/mnist-probes.toml --out fresh
    bbb-reproduce promote --search book/bbb_experiments/searches/mnist-probes.toml --out fresh
"""

from bbb_experiments.searches.agents import agents_chart, starts_wide
from bbb_experiments.searches.bands import band_ranking, bands_chart, bands_table
from bbb_experiments.searches.digits import effect_chart, rate_chart, shares_chart
from bbb_experiments.searches.effort import STAGES, best_table, choosing, effort_table, stages_table
from bbb_experiments.searches.estimators import cuts_chart, draws_chart
from bbb_experiments.searches.results import frame, pairs, ranking
from bbb_experiments.searches.scores import scored
from bbb_experiments.searches.tables import names, records
