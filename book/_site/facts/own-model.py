"""The numbers in the prose of own-model.ipynb, and what it says of them."""

import pandas as pd

from bbb_experiments import published, tables
from bbb_experiments.runs.runner import shipped_record

ours = tables.means([shipped_record(run) for run in tables.plan("paper")])
rmse, log_likelihood, coverage = ours["rmse"], ours["log_likelihood"], ours["coverage"]
their_rmse, their_log_likelihood = (
    pd.DataFrame(published.TUNED_DROPOUT).iloc[0],
    pd.DataFrame(published.TUNED_DROPOUT).iloc[1],
)
assert (rmse / their_rmse).max() < 1.1 and (log_likelihood - their_log_likelihood).min() > -0.15, (
    "does about as well as"
)
