"""The paper's claims, and a verdict on each that is computed from the records."""

from bbb_experiments.claims.catalogue import RULES
from bbb_experiments.claims.verdicts import NOT_RUN, Verdict, judge, table
