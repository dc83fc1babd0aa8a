"""Sentences that say, under a table or figure, how its networks were trained and scored."""

from collections.abc import Sequence

from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.presentation import listed
from bbb_experiments.runs import Record


def optimisers_of(records: Sequence[Record]) -> str:
    users: dict[str, dict[str, None]] = {}
    for run in map(_run, records):
        kind = "Bayes by Backprop" if run.prior else "the ordinary networks"
        users.setdefault(statistics.OPTIMISER_NAMES[run.optimizer], {})[kind] = None
    parts = (f"{name} for {listed(kinds)}" if len(users) > 1 else name for name, kinds in users.items())
    return (
        f"The optimiser is {', and '.join(parts)}."
        + " The original paper uses plain gradient descent throughout." * ("Adam" in users)
    )


def seeds_of(networks: Sequence[Sequence[Record]]) -> str:
    """Such as "3 seeds" or "1 to 5 seeds"."""
    least, most = min(map(len, networks)), max(map(len, networks))
    return "one seed" if most == 1 else f"{least} to " * (least < most) + f"{most} seeds"


def draws_of(records: Sequence[Record]) -> str:
    """The draws in a Bayesian prediction, such as "30 or 100". It is empty if no network is Bayesian."""
    draws = {record.settings["test_samples"] for record in records if "snr_counts" in record.arrays}
    return " or ".join(map(str, sorted(draws)))


def scoring_of(record: Record) -> str:
    """Of a Bayesian network's learning curve."""
    run = _run(record)
    how = f"averages {run.curve_samples} draws" if run.curve_samples else "is scored at its mean weights"
    every = run.curve_spacing
    return f"The Bayesian network {how}." + f" After the first {every} epochs, one in {every} is scored." * (every > 1)


def training_of(seeds: Sequence[Record]) -> str:
    """Of the seeds of one network with the mixture prior."""
    run = _run(seeds[0])
    return (
        f"The network is trained by Bayes by Backprop on {statistics.images_of(seeds)}, for {run.epochs} epochs. "
        f"It has {listed(parts_of(seeds[0]))}."
        + " Blundell et al. (2015) use plain gradient descent."
        * (run.optimizer == "adam")
    )


def parts_of(record: Record) -> list[str]:
    """What a network with the mixture prior has."""
    run = _run(record)
    sigmas = rf"$\sigma_1 = e^{{{-(run.neg_log_sigma1 or 0):zg}}}$, $\sigma_2 = e^{{-{run.neg_log_sigma2:g}}}$"
    return [
        f"two hidden layers of {run.units} units",
        rf"a scale mixture prior ($\pi = {run.pi:g}$, {sigmas})",
        f"{run.kl_shares} shares of the complexity cost",
        "our closed-form estimator" if run.closed_form else "the paper's estimator",
        f"{run.samples} draw{'s' * (run.samples != 1)} a step",
        f"{statistics.OPTIMISER_NAMES[run.optimizer]} as its optimiser",
    ]


def _run(record: Record) -> Mnist:
    return Mnist.from_dict(record.settings)
