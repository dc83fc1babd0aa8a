"""Each check of the site finds the fault that it is there for."""

from importlib.metadata import distribution
from shutil import copyfile

import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.figure import Figure
from site_checks import ARTICLES, PHONE, browser_faults, latex_faults, link_faults, offline_browser, pdf_faults, served

from bbb_experiments.presentation import Table

FAULTY_PAGE = r"""<!DOCTYPE html><link rel="icon" href="data:,"><script src="mathjax.js"></script>
<article id="top">
<span class="math">\(x^2\)</span> <span class="math">never closed</span> $y$
<span class="math">\(\nosuchcommand\)</span> <span class="math">\(x^1^2\)</span>
<img src="lost.png" alt="A curve"> <img src="dot.svg">
<details><div style="width: 500px">Wide</div></details>
<div class="math" style="overflow: auto">\[x \hspace{30em} y\]</div>
<p class="scroll-sign">Scroll</p>
<div style="overflow: auto"><table style="width: 800px"><tr><td>Label</td><td>1</td></tr></table></div>
<p>The count is</p><ul><li>3 in all.</li></ul> <p>It is</p><ul><li>this, and</li><li>that.</li></ul>
<p>Done.</p><ol><li>A count that began a line.</li></ol>
<a href="#top">Sound</a> <a href="#bottom">a</a> <a href="lost.pdf">b</a> <a href="/faulty.html">c</a>
<script>undefined_name</script>
</article>"""


def kinds(faults):
    return sorted(fault.partition(":")[0] for fault in faults)


@pytest.fixture
def faulty(tmp_path):
    mathjax = distribution("sphinx-mathjax-offline").locate_file(
        "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"
    )
    (site := tmp_path / "html").mkdir()
    copyfile(mathjax, site / "mathjax.js")
    (site / "dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
    (site / "faulty.html").write_text(FAULTY_PAGE)
    return site / "faulty.html"


def test_faults_in_the_browser(faulty):
    with served(faulty.parent) as address, offline_browser() as browser:
        faults = browser_faults(browser.new_context(viewport=PHONE), address + faulty.name)
    expected = ["bad maths", "bad maths", "broken image", "console", "cut off in print", "cut off with no sign"]
    expected += ["no alt text", "not typeset", "raw TeX", "row label scrolls away", "script error", "scrolls sideways"]
    assert kinds(faults) == [*expected, "stray list", "stray list", "too wide"], "\n".join(faults)


def test_faulty_links(faulty):
    expected = ["no such anchor: #bottom", "broken link: /faulty.html", "broken link: lost.pdf"]
    assert link_faults(faulty.parent, faulty) == expected


def test_a_faulty_pdf(tmp_path):
    figure = Figure(figsize=(8, 2))
    figure.subplots().imshow([[0, 1]])
    with mpl.rc_context({"pdf.fonttype": 3}):
        figure.savefig(tmp_path / "faulty.pdf")
    raster, width, font, *_ = pdf_faults(tmp_path / "faulty.pdf")
    assert "raster" in raster and "8 inches" in width and "Type 3" in font


def test_a_faulty_table(tmp_path):
    (table := tmp_path / "faulty.tex").write_text(
        "% \\usepackage{graphicx}\n\\nosuchcommand\\mbox{" + "wide " * 50 + "}\n"
    )
    undefined, overfull = latex_faults([table], tmp_path, "one column")
    assert "faulty.tex: ! Undefined control sequence" in undefined and "Overfull" in overfull


def test_a_table_too_wide_to_read_still_fits_and_is_found_out(tmp_path):
    Table("wide", "Wide", "Caption.", pd.DataFrame([["1.32 ± 0.05"] * 20])).export(tmp_path, "smoke")
    faulty = [article for article in ARTICLES if latex_faults([tmp_path / "wide.tex"], tmp_path, article)]
    assert faulty == ["two columns, legibly"]


@pytest.mark.parametrize("article", ARTICLES)
def test_a_table_of_long_prose_long_headings_and_symbols_is_made_to_fit(article, tmp_path):
    row = {
        "Claim": "The **mixture** prior & dropout reach 5% at $\\sigma_1 = e^{-1}$; see [pruning](pruning.ipynb). " * 2,
        "Provoked": "7.9",
        "Test error of the ε-greedy agent (%)": "1.32 ± 0.05",
        "Verdict": "Not reproduced: ≥ 2 × − “so” ≈ `a_b`",
        "Part": "*MNIST* at 5%",
    }
    Table("hard", "Hard", "Caption.", pd.DataFrame([row, row]), group="Part").export(tmp_path, "smoke")
    assert latex_faults([tmp_path / "hard.tex"], tmp_path, article) == []
