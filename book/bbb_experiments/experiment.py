"""What every experiment has in common: frozen settings that know how to run themselves."""

import dataclasses
import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bbb_experiments.errors import UserError
from bbb_experiments.records import Arrays, Record

if TYPE_CHECKING:
    from bbb_experiments.workspace import Workspace

# Where each experiment's settings class lives. They are imported on demand, because some need optional packages.
EXPERIMENTS = {
    "mnist": "mnist.Mnist",
    "regression": "regression.Regression",
    "bandit": "bandit.Bandit",
    "calibration": "calibration.Calibration",
    "nuts": "nuts.Nuts",
    "bench": "bench.Bench",
}


@dataclass
class Run:
    """What a run may use besides its settings.

    ``checkpoint`` is a file of its own, to resume from if it exists. ``weights`` is where to keep its trained network.
    """

    workspace: "Workspace"
    checkpoint: Path | None = None
    weights: Path | None = None
    progress: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of each experiment's settings: all that decides a run's numbers, and nothing else.

    A setting added after a release must default to None, meaning "as before", so that stored records keep their keys.
    """

    experiment: ClassVar[str]
    algorithm: ClassVar[int]  # raise it with any change that alters the numbers
    dataset: ClassVar[tuple[str, ...]] = ()  # names in bbb_experiments.data
    rank_by: ClassVar[str | None] = None  # the summary's entry that a sweep minimises; never one measured on test data
    tolerance: ClassVar[float] = 1e-4  # how far a redone opening may stray, as a share of each array's largest value

    seed: int = 0

    def __post_init__(self) -> None:
        for setting in dataclasses.fields(self):  # 1 and 1.0 are one setting, and must give one key
            value = getattr(self, setting.name)
            if setting.type in (float, float | None) and type(value) is int:
                object.__setattr__(self, setting.name, float(value))
        try:
            if type(self.seed) is not int or self.seed < 0:
                raise ValueError(f"seed must be a whole number, 0 or more, got {self.seed!r}")
            self.check()
        except ValueError as error:
            raise UserError(str(error)) from None

    def check(self) -> None:
        """Raise a ValueError that names any bad setting."""

    def run(self, run: Run) -> Arrays:
        """Do the work, and return its curves and raw outcomes."""
        raise NotImplementedError

    def looser(self) -> dict[str, float]:
        """The tolerance of any array of the opening in which rounding errors have had time to grow."""
        return {}

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        """The headline numbers, from the raw outcomes alone."""
        raise NotImplementedError

    def opening(self, run: Run) -> Arrays:
        """Redo the first stretch of the run. Each array must match the start of the record's array of that name."""
        raise NotImplementedError

    def work(self) -> float:
        """A number roughly in proportion to the run's processor time, among runs of this experiment."""
        return 1.0

    def device(self, workspace: "Workspace") -> str:
        """Where it would run, here."""
        return workspace.device

    def noise(self, workspace: "Workspace") -> str:
        """The generator that the run's random numbers would come from, here."""
        return f"torch-{workspace.device.partition(':')[0]}"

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


def settings_class(experiment: str) -> type[Settings]:
    if experiment not in EXPERIMENTS:
        raise UserError(f"experiment must be one of {', '.join(EXPERIMENTS)}, got {experiment!r}")
    module, _, name = EXPERIMENTS[experiment].rpartition(".")
    return getattr(importlib.import_module(f"bbb_experiments.{module}"), name)


def settings_of(record: Record) -> Settings:
    return settings_class(record.experiment).from_dict(record.settings)
