"""Sphinx extension that shows the Colab, Binder and source buttons only when there is a repository for them to open."""

from sphinx.application import Sphinx
from sphinx.config import Config


def choose_buttons(_app: Sphinx, config: Config) -> None:
    options = config.html_theme_options
    if options.get("repository_url"):
        options["use_repository_button"] = True
    else:
        options["launch_buttons"] = {}


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", choose_buttons)
    return {"parallel_read_safe": True}
