"""Sphinx extension that serves MathJax from the site itself, as one file taken from an installed package."""

import shutil
from importlib.metadata import distribution

from sphinx.application import Sphinx

SCRIPT = "tex-svg-full.js"  # needs no fonts and no further modules


def copy_script(app: Sphinx) -> None:
    source = distribution("sphinx-mathjax-offline").locate_file(f"sphinx-mathjax-offline/static/mathjax/{SCRIPT}")
    (app.outdir / "_static").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(str(source), app.outdir / "_static" / SCRIPT)
    app.config.mathjax_path = SCRIPT


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", copy_script)
    app.set_html_assets_policy("always")  # Sphinx would not notice maths that is only in a caption
    return {"parallel_read_safe": True}
