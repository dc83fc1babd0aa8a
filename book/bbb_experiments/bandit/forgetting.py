"""Why regret goes on growing: lessons that left the buffer, or mushrooms that were never tried."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from bbb_experiments.bandit import world
from bbb_experiments.data.mushroom import PUBLISHED_ROWS
from bbb_experiments.presentation import Table
from bbb_experiments.runs import Record, refuse_diverged


def mushrooms_shown(record: Record) -> np.ndarray:
    """The row of the published data set that each step showed, which the seed alone fixes."""
    any_labels = torch.ones(PUBLISHED_ROWS, dtype=torch.bool)
    return world.encounters(any_labels, record.settings["steps"], record.settings["seed"]).mushrooms.numpy()


def late_regret(record: Record) -> dict[str, float]:
    """The regret per step over the second half, by its cause. ``never_tried`` is on mushrooms not yet eaten."""
    eaten, steps = record.arrays["eaten"], np.arange(len(record.arrays["eaten"]))
    shown = mushrooms_shown(record)
    first_meal = np.full(PUBLISHED_ROWS, len(steps))
    np.minimum.at(first_meal, shown[eaten], steps[eaten])
    poison, food = world.regrets(record.arrays["edible"], eaten)
    parts = {"poison_eaten": poison, "food_passed_up": food, "all": poison + food}
    parts["never_tried"] = parts["all"] * (steps <= first_meal[shown])
    return {name: float(part[len(steps) // 2 :].mean()) for name, part in parts.items()}


def forgetting_table(records: Sequence[Record], scale: str) -> Table:
    """Runs that differ in their buffer alone."""
    refuse_diverged(records)
    data = pd.DataFrame({"buffer": record.settings["buffer"]} | late_regret(record) for record in records)
    titles = {"all": "Regret", "poison_eaten": "Poison eaten", "food_passed_up": "Food passed up"}
    titles["never_tried"] = "Never tried"
    cells = {"Steps remembered": data["buffer"].map("{:,}".format)}
    cells |= {title: data[name].map("{:.3f}".format) for name, title in titles.items()}
    return Table(
        "forgetting",
        "With a buffer that does not forget",
        "Thompson sampling's regret per step in the second half, on one seed. The runs are the same until the smaller "
        "buffer is full. The last column is the part of the regret that is on mushrooms which the agent has never eaten.",
        frame=pd.DataFrame(cells),
        data=data,
        records=records,
        scale=scale,
    )
