"""The sliders of the built site, moved in a browser that has no network."""

import re

from site_checks import UNFOLD, visit
from test_site import address, phone, site  # noqa: F401

from bbb_experiments import mnist, regression
from bbb_experiments.mnist import statistics
from bbb_experiments.runs import runner

SHOWN = """box => [...box.querySelectorAll(`[id^="${box.id}-"]`)]
    .filter(layer => getComputedStyle(layer).display != "none").map(layer => layer.id)"""


def test_each_control_redraws_the_band_from_the_run_that_it_names(address, phone):  # noqa: F811
    settings = regression.compared("paper")[0].replace(draws=100, seed=0)
    moves = [
        ("Prior", 1, "s.d. 0.14", {"neg_log_sigma1": 2}),
        ("First σ", 2, "0.1", {"init_sigma": 0.1}),
        ("Weight of the KL", 0, "0.01", {"kl_scale": 0.01}),
        ("Training points", 0, "20", {"points": 20, "batch_size": 4}),
    ]
    with visit(phone, f"{address}regression.html") as (page, faults):
        box = page.locator("#band-controls")
        for title, position, value, changes in moves:
            before, label = box.evaluate(SHOWN), box.locator("label", has_text=title)
            label.locator("input").fill(str(position))
            summary = runner.shipped_record(settings := settings.replace(**changes)).summary
            assert label.inner_text().strip().endswith(value)
            assert f"{summary['width_on_data']:.2f} wide" in (readout := box.locator("p").inner_text())
            assert f" {summary['band_ratio']:.1f} times" in readout
            assert len(after := box.evaluate(SHOWN)) == 3 and after != before  # the points, the band and its median
        assert faults == []


def test_the_slider_shows_the_error_and_the_pixels_at_each_share(address, phone):  # noqa: F811
    errors, maps = statistics.pruned_errors(runner.shipped_record(mnist.pruned("paper")[0])), set()
    with visit(phone, f"{address}pruning.html") as (page, faults):
        box = page.locator("#pruning-controls")
        for position, (share, error) in enumerate(errors.items()):
            box.locator("input").fill(str(position))
            assert re.search(rf"(?s)removed: {share:.0%}.*error is {error:.2f}%", box.inner_text())
            pixels, _marker = box.evaluate(SHOWN)
            maps.add(page.locator(f"#{pixels}").get_attribute("xlink:href"))
        assert len(maps) == len(errors) and faults == []


def test_after_back_the_slider_and_its_picture_agree(address, phone):  # noqa: F811
    with visit(phone, f"{address}pruning.html") as (page, _):
        box, pictures = page.locator("#pruning-controls"), {}
        for position in box.locator("input").input_value(), "1":
            box.locator("input").fill(position)
            pictures[position] = box.evaluate(SHOWN), box.inner_text()
        page.goto(f"{address}bibliography.html")
        page.go_back()
        page.evaluate(UNFOLD)
        assert len(pictures) == 2
        assert (box.evaluate(SHOWN), box.inner_text()) == pictures[box.locator("input").input_value()]
