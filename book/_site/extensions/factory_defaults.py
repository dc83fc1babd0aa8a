"""Sphinx extension that writes a dataclass's ``<factory>`` as ``...``. It is not Python, and garbles the whole signature."""

from typing import Any

from sphinx.application import Sphinx


def mend_signature(_app: Sphinx, *event: Any) -> tuple[str | None, str | None]:
    *_, signature, returns = event
    return signature and signature.replace("<factory>", "..."), returns


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("autodoc-process-signature", mend_signature)
    return {"parallel_read_safe": True}
