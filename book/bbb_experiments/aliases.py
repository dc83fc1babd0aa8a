"""The released paths of modules that have moved. Each still imports, as the very module that it names now."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Where each one went, and after that the modules that have taken over some of its names.
MOVED = {
    "calibration.networks": ["calibration.experiment"],
    "experiment": ["runs.settings", "runs.context", "registry"],
    "method": ["presentation.figure1"],
    "mnist.classification": ["mnist.error_tables", "mnist.training_figures"],
    "runner": ["runs.runner", "runs.pool"],
    **{name: [f"cli.{name}"] for name in ("promote", "status")},
    **{name: [f"runs.{name}"] for name in ("pool", "progress", "provenance", "recipe", "records", "verify")},
}


def forward(module: str, *heirs: str) -> None:
    """Have the module give out any public name that it lacks and one of its heirs has."""

    def find(name: str) -> object:
        for heir in () if name.startswith("_") else heirs:
            if name in (names := vars(import_module(f"bbb_experiments.{heir}"))):
                return names[name]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    vars(sys.modules[module])["__getattr__"] = find


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        package, _dot, old = name.partition(".")
        return ModuleSpec(name, self) if package == "bbb_experiments" and old in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        home, *heirs = MOVED[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = moved = import_module(f"bbb_experiments.{home}")
        forward(moved.__name__, *heirs)


sys.meta_path.append(_Finder())
