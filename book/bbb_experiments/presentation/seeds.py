"""Says which of an exhibit's runs had which seeds, by the fewest settings that tell them apart."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from bbb_experiments.runs import Record

Seeds = tuple[int, ...]
Condition = tuple[tuple[str, Any], ...]  # the names and values of a run's settings, less its seed


def describe(records: Sequence[Record]) -> str:
    """Lines such as ``0, 1, 2 for units = 400`` and then ``0 for the other runs``."""
    experiments: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if "seed" in record.settings:
            experiments[record.experiment].append(record)
    return "\n".join(
        f"{experiment}: {line}" if len(experiments) > 1 else line
        for experiment, own in experiments.items()
        for line in _lines(_seeds_by_condition(own))
    )


def _seeds_by_condition(records: Sequence[Record]) -> dict[Condition, Seeds]:
    found: dict[Condition, set[int]] = defaultdict(set)
    for record in records:
        given = {name: value for name, value in record.settings.items() if name != "seed" and value is not None}
        plain = ((name, str(value) if isinstance(value, dict | list) else value) for name, value in given.items())
        found[tuple(plain)].add(record.settings["seed"])
    return {condition: tuple(sorted(seeds)) for condition, seeds in found.items()}


def _lines(seeds_of: dict[Condition, Seeds]) -> list[str]:
    names = _telling_names(seeds_of)
    labels: dict[str, dict[str, None]] = defaultdict(dict)
    for condition, seeds in seeds_of.items():
        labels[", ".join(map(str, seeds))][_label(condition, names)] = None
    *rare, usual = sorted(labels, key=lambda seeds: len(labels[seeds]))
    lines = [f"{seeds} for {label}" for seeds in rare for label in labels[seeds]]
    return [*lines, f"{usual} for the other runs" if rare else usual]


def _telling_names(seeds_of: dict[Condition, Seeds]) -> list[str]:
    """Settings that decide a run's seeds. Those that every run has are preferred, and among them words to numbers."""
    conditions = [dict(condition) for condition in seeds_of]

    def obscurity(name: str) -> tuple[bool, bool]:
        values = [condition.get(name) for condition in conditions]
        return None in values, not any(isinstance(value, str) for value in values)

    names = sorted(dict.fromkeys(name for condition in conditions for name in condition), key=obscurity)
    for name in names[::-1]:
        fewer = [other for other in names if other != name]
        pairs = {(_label(condition, fewer), seeds) for condition, seeds in seeds_of.items()}
        if len(pairs) == len(dict(pairs)):
            names = fewer
    return names


def _label(condition: Condition, names: Sequence[str]) -> str:
    values = dict(condition)
    return ", ".join(f"{name} = {values[name]}" for name in names if name in values) or f"no {' or '.join(names)}"
