"""The base of every experiment's settings. They are values: the registry names the functions that run them."""

import dataclasses
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, get_args

from bbb_experiments.errors import UserError
from bbb_experiments.records import Arrays, Record
from bbb_experiments.registry import settings_class


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of each experiment's settings: all that decides a run's numbers, and nothing else.

    A new setting must default to None, meaning "as before", so that stored records keep their keys.
    """

    experiment: ClassVar[str]
    algorithm: ClassVar[int]  # raise it with any change that alters the numbers
    dataset: ClassVar[tuple[str, ...]] = ()  # names in bbb_experiments.data
    rank_by: ClassVar[str | None] = None  # the summary's entry that a sweep minimises; never one measured on test data
    tolerance: ClassVar[float] = 1e-4  # how far a replay may stray, as a share of each array's largest value

    seed: int = 0

    def __post_init__(self) -> None:
        for setting in dataclasses.fields(self):
            if not isinstance(value := getattr(self, setting.name), int):
                continue
            kinds = get_args(setting.type) or (setting.type,)
            if type(value) is bool and (int in kinds or float in kinds):
                raise UserError(f"{setting.name} must be a number, got {value!r}")
            if float in kinds:  # 1 and 1.0 are one setting, and must give one key
                object.__setattr__(self, setting.name, float(value))
        try:
            if type(self.seed) is not int or self.seed < 0:
                raise ValueError(f"seed must be a whole number, 0 or more, got {self.seed!r}")
            self.check()
        except ValueError as error:
            raise UserError(str(error)) from None

    def check(self) -> None:
        """Raise a ValueError that names any bad setting."""

    def check_each(self, check: Callable[[str, Any], None], *names: str) -> None:
        """None passes only for a setting whose type allows it."""
        for name in names:
            value = getattr(self, name)
            if value is not None or not isinstance(None, self.__dataclass_fields__[name].type):  # type: ignore[arg-type]
                check(name, value)

    def drift_tolerances(self) -> dict[str, float]:
        """The tolerance of any array of the replay in which rounding errors have had time to grow."""
        return {}

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        """The headline numbers, from the raw outcomes alone."""
        raise NotImplementedError

    def place(self) -> Hashable:
        """Its line in the experiment's figure. Runs that share a place are drawn as the seeds of one."""
        return self

    def relative_cost(self) -> float:
        """A number roughly in proportion to the run's processor time, among runs of this experiment."""
        return 1.0

    def kernels(self) -> tuple[str, ...]:
        """The kernels of :mod:`.backend` that could do this run in place of the plain step."""
        return ()

    def shared_by_twins(self) -> tuple[str, ...]:
        """The arrays of the replay that depend on the fused step's noise alone, and so agree between CPU and GPU."""
        return ()

    def replace(self, **changes: Any) -> Self:
        return self.from_dict(vars(self) | changes)

    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(dataclasses.asdict(self)))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        known = [setting.name for setting in dataclasses.fields(cls)]
        if unknown := sorted(set(values) - set(known)):
            raise UserError(f"{cls.experiment} has no setting {unknown[0]!r}; its settings are {', '.join(known)}")
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        return cls(**values)


def refuse_mixing(runs: Sequence[Settings], places: Sequence[Hashable] | None = None) -> None:
    """Runs that share a place, by default their own, must differ in nothing but their seeds."""
    firsts: dict[Hashable, Settings] = {}
    for run, place in zip(runs, places or [run.place() for run in runs], strict=True):
        first = vars(firsts.setdefault(place, run))
        if names := [name for name, value in vars(run).items() if name != "seed" and value != first[name]]:
            raise UserError(
                f"runs that differ in {', '.join(names)} would be averaged as if they were seeds; "
                "draw one choice at a time, or rank them with sweep"
            )


def settings_of(record: Record) -> Settings:
    return settings_class(record.experiment).from_dict(record.settings)
