"""What every chapter starts with: ``book = open_chapter(profile, data, device, out)``."""

import ast
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partialmethod
from inspect import cleandoc
from itertools import pairwise

import torch
from IPython import get_ipython
from IPython.display import display

from bbb_experiments.config import switch
from bbb_experiments.data import locate
from bbb_experiments.errors import UserError
from bbb_experiments.presentation import Exhibit, style
from bbb_experiments.presentation.controls import Controls
from bbb_experiments.presentation.page import outputs, varying
from bbb_experiments.runs import Recipe, Record, Run, Settings, runner, settings_of
from bbb_experiments.runs.context import expect_under_training
from bbb_experiments.workspace import Workspace

_SIDE = (
    " Figures and tables show these runs, but the prose describes the full-length ones that ship with the book. The "
    "searches, the sliders, the variants of pruning and the benchmark are read from shipped records too."
)
_PROFILES = {
    "recorded": "Small experiments ran as the page was made. Long ones are read from records that ship with the book.",
    "smoke": "Everything trained, but very briefly. This shows that the code runs; the numbers mean nothing." + _SIDE,
    "quick": "Everything trained from nothing, for much less time than in the paper." + _SIDE,
    "paper": "Everything trained from nothing, by the paper's protocol." + _SIDE,
}


class ParameterError(UserError):
    """A mistake in a notebook's parameters."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"error: {self}"]


@dataclass(frozen=True)
class Chapter:
    """A chapter's workspace, and its way of putting results on the page."""

    workspace: Workspace

    @property
    def profile(self) -> str:
        return self.workspace.profile

    @property
    def device(self) -> str:
        return self.workspace.device

    @property
    def as_published(self) -> bool:
        """Whether to hold live results to the prose. The tests and ``make notebooks`` do; a reader is free to differ."""
        return switch("BBB_AS_PUBLISHED")

    @property
    def context(self) -> Run:
        """What a chapter's own code trains with. It keeps no record, so code that a reader has edited spoils none."""
        return Run(self.workspace, progress=True)

    def records(self, runs: Sequence[Settings]) -> list[Record]:
        """As :meth:`Workspace.records`, but settings for which no record ships are trained under every profile."""
        shipped = {run for run in runs if self.profile == "recorded" and runner.shipped_path(run)}
        own = [run for run in runs if run not in shipped]
        if own and self.profile == "recorded":
            self.say(f"""
                **No record ships for {len(own)} of these runs,** so they train now, unless you ran them before. The figures
                and tables below show them, while the prose and the verdicts describe the book's own runs.
            """)
        trained = dict(zip(own, self.workspace.train(own), strict=True))
        return [trained[run] if run in trained else runner.shipped_record(run) for run in runs]

    def note_changes(self, settings: Recipe, published: Recipe) -> None:
        """Tell a reader who has changed the settings of a long run where to look for the effect."""
        if settings.to_dict() != published.to_dict():
            changes = settings.differences(published)
            assert not self.as_published, f"the page's settings are not those of the records: {changes}"
            self.say(f"""
                **You have set {changes}.** A full-length run is too long to wait for, so the results below stay the
                book's. Your settings are trained in the section “Change this and run again”. That cell makes a change of its
                own as well, so delete its line with `replace` to see yours alone.
            """)

    def has_data(self, name: str) -> bool:
        """Whether a short run is on: the data set is at hand, or a reader is there to have it fetched. If not, say so."""
        if _at_the_keyboard() or locate(name, self.workspace.data):
            return True
        self.say("*This run is off, because the page was built without the data. In Jupyter, the cell fetches them.*")
        return False

    def in_double_precision(self) -> "Chapter":
        """Make float64 torch's default. Apple's GPUs lack it, so there the chapter moves to the CPU."""
        torch.set_default_dtype(torch.float64)
        return Chapter(replace(self.workspace, device="cpu")) if self.device.startswith("mps") else self

    def show(self, exhibit: Exhibit, *, varies: bool = False) -> None:
        """Export a figure or table to the output folder, and display it with its downloads, citation and provenance.

        Pass ``varies=True`` if the cells or the caption hold numbers that differ between processors.
        """
        files = exhibit.export(self.workspace.out, self.profile)
        for data, metadata in outputs(exhibit, self.profile, self.device, files, varies):
            display(data, metadata=metadata, raw=True)

    def explore(self, controls: Controls) -> None:
        """Display a figure with its sliders."""
        display({"text/html": varying(controls.html()), "text/plain": controls.alt}, raw=True)

    def show_profile(self) -> None:
        banner = f"<strong>Profile: <code>{self.profile}</code>.</strong> {_PROFILES[self.profile]} "
        html = f'<p class="profile-banner">{banner}</p>'
        display({"text/html": html, "text/plain": f"Profile: {self.profile}"}, raw=True)

    def say(self, markdown: str, *, varies: bool = False) -> None:
        """Display prose that holds computed numbers. Pass ``varies=True`` if they differ between processors."""
        text = cleandoc(markdown)
        display({"text/markdown": varying(text) if varies else text}, raw=True)

    def assert_on_device(self, *things: object) -> None:
        """Assert that each module or tensor is on the chapter's device, and that each record was made there.

        A run that takes the CPU by design, as the bandit's loop in C does, must have been made on the CPU.
        """
        for thing in things:
            wanted = torch.device(self.device).type
            if isinstance(thing, torch.nn.Module):
                found = {parameter.device.type for parameter in thing.parameters()}
            elif isinstance(thing, torch.Tensor):
                found = {thing.device.type}
            elif self.profile == "recorded":
                continue  # a shipped record was made elsewhere
            else:
                found = {torch.device(thing.provenance["device"]).type}  # type: ignore[attr-defined]
                if isinstance(thing, Record):
                    wanted = torch.device(Run(self.workspace).backend(settings_of(thing)).device).type
            assert found == {wanted}, f"{type(thing).__name__} is on {', '.join(sorted(found))}, not on {wanted}"


def open_chapter(
    profile: str | None = None,
    data: str | None = None,
    device: str | None = None,
    out: str | None = None,
    banner: bool = True,
) -> Chapter:
    """Check a notebook's parameters, set the figure style, and with ``banner`` say which profile is in use.

    An argument left as None is taken from ``BBB_PROFILE``, ``BBB_DATA``, ``BBB_DEVICE`` or ``BBB_OUT``.
    """
    shell = get_ipython()
    if shell is not None:
        _check_parameter_names(shell.history_manager.input_hist_parsed)
    if not _at_the_keyboard():
        _hide_progress_bars()
    for name, value in {"profile": profile, "data": data, "device": device, "out": out}.items():
        if not isinstance(value, str | os.PathLike | None):
            raise ParameterError(f"{name} must be a string, got {value!r}")
    try:
        workspace = Workspace.open(profile=profile, data=data, device=device, out=out)
    except UserError as error:
        raise ParameterError(str(error)) from None
    style.use()
    if workspace.profile == "smoke":
        expect_under_training()
    chapter = Chapter(workspace)
    if banner:
        chapter.show_profile()
    return chapter


def _at_the_keyboard() -> bool:
    """False if a program executes the notebook, as papermill and nbval do."""
    shell = get_ipython()
    return not hasattr(shell, "kernel") or shell.get_parent()["content"].get("allow_stdin", True)


def _check_parameter_names(cells: list[str]) -> None:
    """Refuse a name that papermill injected but that the parameters cell, just before it, does not define."""
    for declared, injected in pairwise(cells):
        if injected.startswith("# Parameters\n"):
            known = _assigned(declared)
            if unknown := [name for name in _assigned(injected) if name not in known]:
                raise ParameterError(f"unknown parameter {unknown[0]!r}; this notebook takes {', '.join(known)}")


def _assigned(source: str) -> list[str]:
    names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _hide_progress_bars() -> None:
    os.environ["TQDM_DISABLE"] = "1"
    warnings.filterwarnings("ignore", "IProgress not found")
    if "tqdm" in sys.modules:  # it reads the variable only when first imported
        bar = sys.modules["tqdm"].tqdm
        bar.__init__ = partialmethod(bar.__init__, disable=True)
