"""The numbers in the prose of pruning.ipynb, and what it says of them."""

import numpy as np

from bbb_experiments import mnist, published, searches
from bbb_experiments.claims import RULES, rules  # noqa: F401
from bbb_experiments.mnist import plans, statistics
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.mnist.pruning import curves, networks
from bbb_experiments.runs import Record, runner

STANDARD_ERROR = 0.12  # in points, of an error near 1.4% on 10,000 images


def named(errors: dict[float, float]) -> dict[str, float]:
    found = {"whole": errors[0], "at95": errors[0.95], "at98": errors[0.98]}
    return found | {"lost": errors[0.95] - errors[0], "lost98": errors[0.98] - errors[0]}


def pruned(seeds: list[Record]) -> dict[str, float]:
    return named(statistics.mean_pruned_errors(seeds))


# Table 2 and Figure 4
runs = mnist.pruned("paper")
seeds = [runner.shipped_record(run) for run in runs]
paper, ours = named(published.TABLE2), pruned(seeds)
rises = rules.pruning_costs(seeds)[1]
rise95, rise98 = rises[0.95], rises[0.98]
assert runs[0].row == "mixture" and runs[0].samples in published.MNIST_GRID["samples"], "are from the paper's grid"
assert 0.05 < rise95.mean <= 0.15, "The cut of 95% costs about a tenth of a point"
assert abs(ours["at95"] - paper["at95"]) < STANDARD_ERROR / 2, "leaves the error near the paper's"
assert rise95.contains(0.15), "its interval does not rule out a miss"
assert rise98.low > 0.3, "The cut of 98% is too deep"
ratios = statistics.centres(SNR_EDGES)
for record in seeds:
    assert statistics.snr_modes(record) is None, "We find one mode, on every seed"
    assert 10 ** ratios[statistics.snr_density(record).argmax()] < 0.1, "It lies far below a ratio of one"

halved, *_, sparsest = seeds[0].arrays["kept_by_pixel"][1:].reshape(-1, 28, 28)
assert halved[0, :8].max() < halved[4:-4, 4:-4].min(), "The first to go are the pixels at the edge of the image"
assert sparsest[9:-9, 9:-9].mean() > 2 * sparsest.mean(), "The weights that stay longest come from the middle"

# The way of training
others = networks([runner.shipped_record(run) for run in plans.variants()])
closed, gaussian, descent, one = (pruned(others[row]) for row in ("slab", "gaussian", "descent", "one-draw"))
assert plans.variants()[0].prior == plans.variants()[-2].prior == runs[0].prior, "with Table 2's prior"
assert closed["lost98"] <= paper["lost98"], "The closed form stands the cut of 98%"
assert gaussian["lost98"] <= paper["lost98"], "So does the Gaussian prior"
assert descent["lost98"] <= 0.3, "Gradient descent also loses little"
assert descent["whole"] > ours["whole"] + 2 * STANDARD_ERROR, "one smaller, less accurate network"
assert one["lost"] > 5, "is ruined at 95%"
idle, needed = statistics.snr_modes(others["descent"][0]) or (0, 0)
assert idle < statistics.snr_cut(others["descent"][0], 0.75) < 0 and needed > 0.5, "lies well above a ratio of one"
for record in others["slab"]:
    modes = statistics.snr_modes(record)
    assert modes and max(modes) < statistics.snr_cut(record, 0.98) < 0, "the cut of 98% removes the upper peak"
density = statistics.snr_density(others["slab"][0])
overlap = np.minimum(density, statistics.snr_density(others["gaussian"][0])).sum() / density.sum()
assert overlap > 0.8, "The Gaussian prior has much the same shape"
assert density[ratios < -5.5].max() > 1.5 * density[abs(ratios + 4.7) < 0.2].max(), "The low hump at the far left"

# The rankings
ranked = curves([runner.shipped_record(run) for run in plans.ranked()])
by_size = ranked[0.95].xs("magnitude", level="ranking")
lead = ranked.loc["five-draws", "magnitude"] - ranked.loc["five-draws", "snr"]
assert min(by_size["dropout"], by_size["sgd"]) > 2 * by_size["five-draws"], "It is mostly the network"
assert lead.loc[:0.95].abs().max() < 2 * STANDARD_ERROR, "ranks the weights about as well as the ratio does"
assert ranked[0.98]["five-draws", "snr"] < ours["at98"], "happens to prune better than the study's"

# The rest
shipped_run = runner.shipped_record(mnist.recipe("slab", "paper")).summary
assert shipped_run["best_epoch"] < 300, "So early a network prunes less well"
assert plans.short_pruned().epochs == 20, "This trains a small network for 20 epochs"
pilot = searches.frame(searches.records("pilot-descent")).groupby("optimizer")["val_error"].min()
assert pilot["sgd"] > pilot["adam"] + 0.5, "with the mixture prior were far less accurate"
