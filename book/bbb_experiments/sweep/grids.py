"""The runs of a sweep: the paper's grid, or those of a TOML file such as this one.

.. code-block:: toml

    experiment = "mnist"

    [settings]          # shared by every run
    epochs = 30

    [[grid]]            # every combination of these values; more grids may follow
    lr = [1e-3, 1e-4]
    seed = [0, 1]
"""

import itertools
import math
import tomllib
from pathlib import Path
from typing import Any

from bbb_experiments import published
from bbb_experiments.errors import UserError
from bbb_experiments.registry import settings_class
from bbb_experiments.runs import Settings

Values = dict[str, Any]
MAX_RUNS = 100_000  # about a hundred times the paper's grid


def paper_grid() -> list[Settings]:
    """The paper's search for the mixture prior: plain gradient descent, at each of the three widths."""
    fixed = {"method": "mixture", "optimizer": "sgd", "schedule": "constant", "epochs": published.MNIST_EPOCHS}
    return _expand("mnist", fixed, [{"units": published.WIDTHS, **published.MNIST_GRID}], search=True)


def load(path: Path | str) -> list[Settings]:
    """The file's runs as a search, which ranks them and never looks at a test set."""
    return read(path, search=True)


def read(path: Path | str, search: bool = False) -> list[Settings]:
    """The runs that a TOML file describes, each once, in the file's order."""
    try:
        return _expand(*_parts(tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))), search)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _parts(document: Values) -> tuple[str, Values, list[Values]]:
    if unknown := sorted(set(document) - {"experiment", "settings", "grid"}):
        raise UserError(f"it may have experiment, [settings] and [[grid]], got {unknown[0]!r}")
    experiment, fixed, grids = document.get("experiment"), document.get("settings", {}), document.get("grid", {})
    if not isinstance(experiment, str):
        raise UserError(f'it must begin with a line such as experiment = "mnist", got {experiment!r}')
    if not isinstance(fixed, dict):
        raise UserError(f"settings must be a table, headed [settings], got {fixed!r}")
    grids = grids if isinstance(grids, list) else [grids]
    if not grids or not all(isinstance(grid, dict) for grid in grids):
        raise UserError(f"each grid must be a table, headed [[grid]], got {document['grid']!r}")
    return experiment, fixed, grids


def _expand(experiment: str, fixed: Values, grids: list[Values], search: bool) -> list[Settings]:
    kind = settings_class(experiment)
    if search and kind.rank_by is None:
        raise UserError(f"{experiment} cannot be swept: it has no held-out measure to rank by")
    axes = [{name: each if isinstance(each, list | tuple) else [each] for name, each in g.items()} for g in grids]
    if empty := [name for grid in axes for name, values in grid.items() if not values]:
        raise UserError(f"{empty[0]} needs at least one value, got []")
    if (count := sum(math.prod(map(len, grid.values())) for grid in axes)) > MAX_RUNS:
        raise UserError(f"it has {count:,} runs, and a sweep may have at most {MAX_RUNS:,}; split it, or thin it out")
    points = (dict(zip(grid, point, strict=True)) for grid in axes for point in itertools.product(*grid.values()))
    return list(dict.fromkeys(_settings(kind, fixed | point, search) for point in points))


def _settings(kind: type[Settings], values: Values, search: bool) -> Settings:
    if search and "test" in kind.__dataclass_fields__:
        if values.get("test", False) is not False:
            raise UserError(f"a sweep never looks at the test set, so test must be false, got {values['test']!r}")
        values = values | {"test": False}
    try:
        settings = kind.from_dict(values)
        hash(settings), settings.to_dict()  # TOML has tables and dates, which no setting may be
    except TypeError as error:
        raise UserError(f"a setting is missing or of the wrong type in {values}: {error}") from None
    return settings
