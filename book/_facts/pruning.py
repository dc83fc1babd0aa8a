"""The numbers in the prose of pruning.ipynb, and what it says of them."""

from bbb_experiments import mnist, published
from bbb_experiments.claims import RULES  # noqa: F401
from bbb_experiments.mnist import statistics
from bbb_experiments.runs import Record, runner


def shipped(row: str, units: int = 1200, optimizer: str = "adam") -> Record:
    return runner.shipped_record(mnist.recipe(row, "paper", units, optimizer=optimizer))


def named(errors: dict[float, float]) -> dict[str, float]:
    return {"whole": errors[0], "at95": errors[0.95], "at98": errors[0.98], "lost": errors[0.95] - errors[0]}


def pruned(row: str, by: str = "snr", units: int = 1200, optimizer: str = "adam") -> dict[str, float]:
    return named(statistics.pruned_errors(shipped(row, units, optimizer), by))


def gain_over_size(row: str, units: int, optimizer: str = "adam") -> float:
    return pruned(row, "magnitude", units, optimizer)["at95"] - pruned(row, "snr", units, optimizer)["at95"]


def modes(record: Record) -> list[float]:
    return [10**mode for mode in statistics.snr_modes(record) or ()]


paper = named(published.TABLE2)
mixture, gaussian, scaled = map(pruned, ("mixture", "gaussian", "scaled"))
slab = pruned("slab", units=400)
narrow, descent = pruned("mixture", units=400), pruned("mixture", units=400, optimizer="sgd")
assert mixture["lost"] > 5 and max(each["lost"] for each in (gaussian, scaled, descent)) < 0.15
assert min(each["whole"] for each in (gaussian, scaled, descent)) > paper["whole"] + 0.15
assert gaussian["lost"] <= 0 and descent["whole"] > 1.55
assert mixture["whole"] < shipped("mixture").summary["test_error"] and shipped("mixture").summary["best_epoch"] < 600
assert mnist.plans.VARIANTS["slab"].items() >= {"pi": 0.75, "neg_log_sigma1": 2, "neg_log_sigma2": 8}.items()

by_size = {row: pruned(row, "magnitude")["at95"] for row in ("mixture", "dropout", "sgd")}
assert by_size["mixture"] < mixture["at95"] < min(by_size["dropout"], by_size["sgd"]) / 2
assert [gain_over_size("mixture", units) > 0 for units in published.WIDTHS] == [True, False, False]
assert (
    max(gain_over_size("mixture", 400, "sgd"), *(gain_over_size("scaled", units) for units in published.WIDTHS)) < 0.1
)

gaussian_modes, descent_modes = modes(shipped("gaussian")), modes(shipped("mixture", 400, "sgd"))
slab_modes = modes(shipped("slab", 400))
assert not modes(shipped("mixture"))
assert gaussian_modes[0] < 10 ** statistics.snr_cut(shipped("gaussian"), 0.75) < gaussian_modes[1] < 0.3
assert 10 ** statistics.snr_cut(shipped("mixture", 400, "sgd"), 0.95) < 1 < descent_modes[1]

tuned = shipped("slab", 400)
slab_at90 = statistics.pruned_errors(tuned)[0.9]
assert slab["lost"] <= 0 and slab["at98"] > 2 * slab["whole"] and slab["whole"] > max(narrow["whole"], paper["whole"])
assert round(0.1 * tuned.arrays["snr_counts"].sum(), -3) == 48_000 and gain_over_size("slab", 400) < 0.1
assert statistics.snr_cut(tuned, 0.5) < -2 and statistics.snr_cut(tuned, 0.05) < -6
assert slab_modes[0] < 10 ** statistics.snr_cut(tuned, 0.75) < slab_modes[1]
halved, *_, sparsest = tuned.arrays["kept_by_pixel"][1:].reshape(-1, 28, 28)
assert not halved[0, :8].any() and halved[4:-4, 4:-4].all() and sparsest[9:-9, 9:-9].mean() > 2 * sparsest.mean()
assert mnist.plans.short().epochs == 20
