"""A figure with sliders that needs no server: every state is drawn beforehand, and a script shows the chosen one."""

import io
import json
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files

import matplotlib as mpl
import matplotlib.figure
from matplotlib.artist import Artist

from bbb_experiments.presentation import style

State = tuple[int | None, ...]  # the position of each slider; None stands for any


@dataclass
class Controls:
    """Where scripts do not run, as on GitHub, it is a picture of the state ``start``.

    Attributes:
        name: Its id in the page.
        alt: What a reader who cannot see it needs to know.
        figure: A drawing of all the states at once.
        sliders: Each one's label, and what its positions mean.
        readouts: A sentence for each state.
    """

    name: str
    alt: str
    figure: matplotlib.figure.Figure
    sliders: dict[str, list[str]]
    start: State
    readouts: dict[State, str] = field(default_factory=dict)
    layers: list[tuple[State, Artist]] = field(default_factory=list)

    def only_at(self, state: State, artists: Iterable[Artist]) -> None:
        """Show these parts of the drawing in that state alone."""
        for artist in artists:
            artist.set_gid(f"{self.name}-{len(self.layers)}")
            self.layers.append((state, artist))

    def html(self) -> str:
        drawing = self._render("svg").decode()
        for state, artist in self.layers:
            artist.set_visible(all(at in (None, start) for at, start in zip(state, self.start, strict=True)))
        picture = b64encode(self._render("png")).decode()
        for _, artist in self.layers:
            artist.set_visible(True)
        settings = {
            "name": self.name,
            "drawing": drawing[drawing.index("<svg") :],
            "sliders": list(self.sliders.items()),
            "start": self.start,
            "layers": [state for state, _ in self.layers],
            "readouts": {",".join(map(str, state)): text for state, text in self.readouts.items()},
        }
        script = files(__package__).joinpath("controls.js").read_text(encoding="utf-8")
        argument = json.dumps(settings, separators=(",", ":")).replace("</", r"<\/")
        return (
            f'<div class="controls" id="{self.name}" style="max-width: 46rem; margin: 1rem auto">\n'
            f'<img src="data:image/png;base64,{picture}" alt="{escape(self.alt)}" style="max-width: 100%">\n'
            f'<p aria-live="polite" style="min-height: 3em">{escape(self.readouts[self.start])}</p>\n'
            f"</div>\n<script>{{\n{script}addControls({argument});\n}}</script>"
        )

    def _render(self, suffix: str) -> bytes:
        file = io.BytesIO()
        with mpl.rc_context(style.RC | {"image.composite_image": False}):
            self.figure.savefig(file, format=suffix, dpi=135, metadata={"Date": None} if suffix == "svg" else None)
        return file.getvalue()
