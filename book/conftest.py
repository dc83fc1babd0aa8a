"""Tells nbval which parts of a notebook's outputs may differ from the committed ones."""

OPEN, CLOSE = "<!-- varies -->", "<!-- /varies -->"  # see bbb_experiments.presentation.page.varying
VARYING = {
    r"data:image/png;base64,[^\"]+": "",  # pixels depend on the version of FreeType; nbval skips an image output itself
    rf"(?s){OPEN}(?:{OPEN}.*?{CLOSE}|.)*?{CLOSE}": "",  # a marked region, which may hold others
}


def pytest_collectstart(collector):
    if hasattr(collector, "sanitize_patterns"):
        collector.sanitize_patterns.update(VARYING)
        collector.skip_compare += ("stderr",)  # remarks on the machine, such as that it has no C compiler
