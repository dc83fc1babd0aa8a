"""The rules on pruning, the curve, the bandit and speed. catalogue.py says each in words."""

import numpy as np
import pandas as pd

from bbb_experiments import bandit, published
from bbb_experiments.claims.conditions import Condition, Estimate, Finding, Records, every
from bbb_experiments.mnist import statistics
from bbb_experiments.presentation import LABELS

STALLED_BELOW = 0.05  # the share of its first 1,000 mushrooms that an agent eats


def figure4(records: Records) -> Finding:
    """Each condition must hold on most seeds."""
    modes = [statistics.snr_modes(record) for record in records]
    cuts = [statistics.snr_cut(record, published.FIGURE4_CUT) for record in records]
    two = [pair is not None for pair in modes]
    between = [pair is not None and pair[0] < cut < pair[1] for pair, cut in zip(modes, cuts, strict=True)]
    ours = f"two modes on {sum(two)} of {len(two)} seeds, with the 75% cut between them on {sum(between)}"
    return Finding(Estimate.of(two).above(0.5), Estimate.of(between).above(0.5), ours)


def pruning_costs(records: Records) -> tuple[Estimate, dict[float, Estimate]]:
    """The unpruned error in percent, and its rise with each share of the weights removed."""
    wrong = 100.0 * np.stack([record.arrays["pruned_wrong"] for record in records], axis=1)
    by_share = dict(zip(records[0].arrays["fractions"].tolist(), wrong, strict=True))
    return Estimate.of(by_share[0]), {share: Estimate.of(by_share[share] - by_share[0]) for share in (0.75, 0.95, 0.98)}


def table2(records: Records) -> Finding:
    whole, rise = pruning_costs(records)
    ours = f"{whole:.2f} percent wrong when whole, and a rise in points of "
    ours += ", ".join(f"{each:.2f} at {share:.0%}" for share, each in rise.items())
    main = whole.at_most(1.55) & rise[0.95].at_most(0.15)
    return Finding(main, rise[0.75].at_most(0.10) & rise[0.98].at_most(0.30), ours)


def band_ratios(records: Records, ordinary: bool) -> np.ndarray:
    return np.array(
        [each.summary["band_ratio"] for each in records if (each.settings["method"] == "ordinary") == ordinary]
    )


def figure5(records: Records) -> Finding:
    """A condition is unsure if the interval of the mean ratio holds the threshold."""
    bayesian, ordinary = band_ratios(records, ordinary=False), band_ratios(records, ordinary=True)

    def on_every_seed(ratios: np.ndarray, doubles: bool) -> Condition:
        return Condition(bool(np.all((ratios >= 2) == doubles)), sure=not Estimate.of(ratios).contains(2))

    def said(ratios: np.ndarray) -> str:
        return f"{Estimate.of(ratios):.1f} times, and doubles on {np.sum(ratios >= 2)} of {len(ratios)} seeds"

    ours = f"the Bayesian band grows {said(bayesian)}; the ordinary network's, {said(ordinary)}"
    return Finding(on_every_seed(bayesian, doubles=True), on_every_seed(ordinary, doubles=False), ours)


def regrets(records: Records) -> pd.DataFrame:
    """A row for each seed, and a column for each agent."""
    runs = bandit.summaries(records)
    return runs.pivot(index="seed", columns="agent", values="regret")[runs["agent"].unique()]


def figure6(records: Records) -> Finding:
    """Agents are compared on the same seeds, and so on the same mushrooms."""
    regret = regrets(records)
    least = (Estimate.of(regret[agent] - regret["thompson"]) for agent in regret.columns.drop("thompson"))
    most = (Estimate.of(regret["epsilon-5"] - regret[agent]) for agent in regret.columns.drop("epsilon-5"))
    ours = "mean regret: " + ", ".join(f"{LABELS[str(name)]} {Estimate.of(each):,.0f}" for name, each in regret.items())
    return Finding(every(lead.above(0) for lead in least), every(lag.above(0) for lag in most), ours)


def late_rates(records: Records) -> list[float]:
    return [record.summary["late_rate"] for record in records]


def flat_regret(records: Records) -> Finding:
    rate = Estimate.of(rates := late_rates(records))
    ours = f"{rate:.3f} a step in the second half, and {np.median(rates):.3f} in the median run"
    return Finding(rate.at_most(0.05), rate.at_most(0.01), ours)


def stalls(records: Records) -> list[bool]:
    return [record.summary["early_share_eaten"] < STALLED_BELOW for record in records]


def greedy_stalls(records: Records) -> Finding:
    share = Estimate.of(stalled := stalls(records))
    ours = f"it does in {sum(stalled)} of {len(stalled)} runs, which is {share:.0%}"
    return Finding(share.above(0), share.above(0.5), ours)


def step_costs(records: Records, step: str, rival: str = "dropout") -> list[Estimate]:
    """Its time over the rival's, for each width, optimiser and number of threads. The rounds take the place of seeds."""
    rounds = dict(zip(records[0].arrays["names"].tolist(), records[0].arrays["times"].swapaxes(0, 1), strict=True))
    return [Estimate.of(ratios) for ratios in rounds[step] / rounds[rival]]


def step_cost(records: Records) -> Finding:
    fused, plain = (step_costs(records, step) for step in ("fused", "plain"))
    ours = f"at worst {max(plain):.1f} times in plain PyTorch, and {max(fused):.2f} with our fused C step"
    ours += f"; {max(step_costs(records, 'fused', 'kernel-dropout')):.1f} if dropout is fused too"
    return Finding(every(cost.at_most(2.5) for cost in fused), every(cost.at_most(2.5) for cost in plain), ours)
