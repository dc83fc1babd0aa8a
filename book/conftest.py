"""Tells nbval which parts of a notebook's outputs may differ from the committed ones."""

VARYING = {
    r"(?s)<!-- varies -->.*<!-- /varies -->": "",  # see bbb_experiments.presentation.page.varying
    r"data:image/png;base64,[^\"]+": "",  # pixels depend on the version of FreeType
}


def pytest_collectstart(collector):
    if hasattr(collector, "sanitize_patterns"):
        collector.sanitize_patterns.update(VARYING)
