"""Exhibits: their exports, their HTML and their credits."""

import io
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from importlib.metadata import version
from types import SimpleNamespace

import matplotlib.image
import pandas as pd
import pybtex.database
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from bbb_experiments.errors import UserError
from bbb_experiments.presentation import Figure, Table, credit, subplots
from bbb_experiments.presentation.markup import to_html, to_latex
from bbb_experiments.presentation.page import outputs


def shown(exhibit, profile):
    data, _ = outputs(exhibit, profile, "cpu", [], varies=False)[-1]
    return BeautifulSoup(data["text/html"], "html.parser")


def a_figure(**options):
    figure, axes = subplots()
    figure.colorbar(axes.pcolormesh([[0, 1], [2, 3]]), label=r"$\sigma$ (ε)")
    axes.plot([0, 2], [0, 2], "o-")
    data = pd.DataFrame({"x": [0.1 + 0.2, 2]})
    return Figure("figure2", "Error & time", "Of $w_i$.", 'A "line"', figure, data, **options)


def a_table():
    index = pd.Index(["**A** & b_c", "[1] 5% ε | <i>"], name="Method")
    frame = pd.DataFrame({"Error (%)": ["1.3 ± 0.1", "−2"], r"$\sigma$": [0.123456, float("nan")]}, index=index)
    return Table("small", "A table", "At most 5% of $w_i$.", frame, scale="quick")


def a_record(seed, experiment="mnist", **settings):
    provenance = {"commit": "abc", "hardware": "A chip", "device": "cpu", "threads": 1, "duration": 90}
    return SimpleNamespace(
        key=f"mnist-{seed}",
        experiment=experiment,
        settings={"seed": seed, **settings},
        provenance=provenance,
        other_data=None,
    )


def export_both(folder):
    return {
        path.name: path.read_bytes() for each in (a_figure(), a_table()) for path in each.export(folder, "recorded")
    }


def test_another_process_on_another_day_exports_the_same_bytes(tmp_path):
    environment = os.environ | {"PYTHONHASHSEED": "1", "SOURCE_DATE_EPOCH": "86400"}
    subprocess.run([sys.executable, __file__, tmp_path / "there"], env=environment, check=True)
    here = export_both(tmp_path / "here")
    assert sorted(here) == [
        *(f"figure2.{s}" for s in ("csv", "pdf", "png", "svg", "tex")),
        "small.csv",
        "small.md",
        "small.tex",
    ]
    assert [name for name, content in here.items() if (tmp_path / "there" / name).read_bytes() != content] == []


def test_rendering_leaves_a_figure_as_it_was_and_keeps_its_colour_bar_vector():
    figure = a_figure()
    first = figure.render("svg", "smoke")
    figure.render("png", "smoke", dpi=50)
    assert figure.render("svg", "smoke") == first
    assert b"<image" not in first and first.count(b"bbb, profile smoke") == 1


@pytest.mark.parametrize(
    ("profile", "scale", "stamped"),
    [
        ("recorded", "paper", False),
        ("paper", "paper", False),
        ("smoke", "paper", False),
        ("recorded", None, False),
        ("recorded", "quick", True),
        ("quick", "quick", True),
        ("smoke", None, True),
    ],
)
def test_only_what_comes_from_short_runs_names_its_profile(profile, scale, stamped):
    figure, table = a_figure(scale=scale), a_table()
    table.scale = scale
    caption = shown(table, profile).figcaption.text
    texts = [figure.render("svg", profile).decode(), figure.latex(profile), table.latex(profile), caption]
    texts += [table.markdown(profile), credit.sentence(table, profile), credit.entry(table, profile)]
    assert [f"profile {profile}" in text.lower() for text in texts] == [stamped] * len(texts)


def test_a_figure_is_an_image_output_and_then_its_caption():
    (picture, metadata), (caption, _) = outputs(a_figure(), "recorded", "cpu", [], varies=False)
    pixels = matplotlib.image.imread(io.BytesIO(b64decode(picture["image/png"])))
    assert metadata == {"image/png": {"alt": 'A "line"', "width": pytest.approx(pixels.shape[1], abs=1)}}
    assert "Figure 2: Error &amp; time" in caption["text/html"] and "<img" not in caption["text/html"]


def test_a_figure_spans_two_columns_only_if_it_is_wide():
    wide = Figure("wide", "Wide", "Caption.", "Alt", subplots(1, 2)[0], pd.DataFrame())
    assert [re.search(r"\\begin{(.*?)}", each.latex("paper"))[1] for each in (a_figure(), wide)] == [
        "figure",
        "figure*",
    ]
    assert r"\caption{Error \& time. Of $w_i$.}" in a_figure().latex("paper")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_gives_a_table_both_columns_only_if_it_needs_them(tmp_path):
    wrapped = Table("wrapped", "Title", "Caption.", pd.DataFrame({"A long heading " * 9: [1], "Short": [2]}))
    long = Table("long", "Title", "Caption.", pd.DataFrame([["1.32 ± 0.05"] * 6]))
    tables = "".join(each.latex("paper") for each in (wrapped, long))
    tables = tables.replace(r"\caption", r"\ifdim\linewidth>\columnwidth\typeout{:both}\else\typeout{:one}\fi\caption")
    preamble = r"\documentclass[twocolumn]{article}\usepackage{amsmath, amssymb, array, graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\\end{{document}}")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, text=True)
    assert re.findall("^:(.*)", log, re.MULTILINE) == ["one", "both"] and "Overfull" not in log


def test_a_cell_is_text_and_never_a_formula_or_html(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "<img src=x>", "`a<b` $a<b$"]
    table = Table("text", "A <b>title", "A <b>caption.", pd.DataFrame({"=A1": cells, "Number": -1}))
    csv, _, markdown = table.export(tmp_path, "paper")
    assert pd.read_csv(csv)["'=A1"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]
    assert set(pd.read_csv(csv)["Number"]) == {-1}
    page = BeautifulSoup(MarkdownIt().enable("table").render(markdown.read_text()), "html.parser")
    assert not page.select("img, b") and page.p.text == "A <b>title. A <b>caption."
    assert [cell.text for cell in page.select("td:first-child")] == [*cells[:5], r"a<b $a\lt b$"]


def test_the_csv_holds_the_numbers_in_full_and_names_the_profile(tmp_path):
    table = a_table()
    table.data = pd.DataFrame({"x": [0.1 + 0.2]})
    table.export(tmp_path, "recorded")
    assert (tmp_path / "small.csv").read_text() == "x,profile,scale\n0.30000000000000004,recorded,quick\n"


def test_cells_are_formatted_aligned_and_escaped():
    table = a_table()
    assert table.cells[r"$\sigma$"].tolist() == ["0.1235", ""]
    assert table.alignments == ["left", "right", "right"]
    assert r"5% ε \| \<i>" in table.markdown("smoke")
    latex = table.latex("smoke")
    assert latex.isascii() and r"\textbf{A} \& b\_c &" in latex and "\n{[}1] 5\\%" in latex


def test_each_run_of_a_group_gets_a_heading_and_only_the_csv_keeps_the_column(tmp_path):
    frame = pd.DataFrame({"Claim": list("abcd"), "Part": ["*X*", "*X*", "Y", "*X*"], "Ours": [1, 2, 3, 4]})
    table = Table("grouped", "Title", "Caption.", frame, group="Part")
    page = shown(table, "smoke")
    assert [row.text for row in page.select("tr")] == ["ClaimOurs", "X", "a1", "b2", "Y", "c3", "X", "d4"]
    assert [heading["colspan"] for heading in page.select("tbody th")] == ["2"] * 3
    csv, latex, markdown = (path.read_text() for path in table.export(tmp_path, "smoke"))
    assert csv.startswith("Claim,Part,Ours,") and "Part" not in latex + markdown
    assert latex.count(r"\multicolumn{2}") == 3 and markdown.count("| ***X***") == 2
    with pytest.raises(ValueError, match=r"group must name a column .* 'part'"):
        Table("grouped", "Title", "Caption.", frame, group="part")


def test_maths_passes_through_both_conversions():
    assert to_html("*a* < $b_1 < c_1$") == r'<em>a</em> &lt; <span class="math">\(b_1 &lt; c_1\)</span>'
    assert to_latex("*a* [link](x.md) $b_1$ `c_1`") == r"\emph{a} link $b_1$ \texttt{c\_1}"
    assert to_latex("Wan et al. (2013)") == r"Wan et al.\ (2013)"


def test_the_html_has_the_anchor_and_credit():
    exhibit = a_figure(records=[a_record(0)], scale="quick")
    page = shown(exhibit, "recorded")
    assert page.figure["id"] == "figure2"
    assert "Figure 2: Error & time" in page.figcaption.text and "runs at quick scale" in page.figcaption.text
    sentence, bibtex = (block.text for block in page.select("pre"))
    assert all(part in sentence for part in ("Figure 2", f"version {version('bbb').split('!')[-1]},", "Blundell"))
    entries = pybtex.database.parse_string(bibtex, "bibtex").entries
    assert list(entries) == ["bbb-figure2"]
    assert entries["bbb-figure2"].fields["title"] == r"{Figure 2: Error \& time}"


def test_a_citation_names_the_commit_and_the_address_where_they_are_known(monkeypatch, tmp_path):
    def citations():
        return [credit.sentence(a_table(), "paper"), credit.entry(a_table(), "paper"), credit.bib_file([])]

    monkeypatch.setattr(credit, "commit", lambda: "unknown")
    monkeypatch.setattr(credit, "ROOT", tmp_path)
    monkeypatch.delenv("BBB_SITE_URL", raising=False)
    assert not re.search("commit|url", "".join(citations()))
    for site, address in ("''", "https://code.example"), ("https://site.example", "https://site.example"):
        (tmp_path / "_config.yml").write_text(f"html:\n  baseurl: {site}\nrepository:\n  url: https://code.example")
        assert all(address in text for text in citations())
    monkeypatch.setattr(credit, "commit", lambda: "0123456789abcdef-dirty")
    monkeypatch.setenv("BBB_SITE_URL", "https://example.org/")
    assert all("commit 0123456789ab-dirty" in text and "https://example.org/" in text for text in citations())


def test_provenance_comes_from_the_records():
    assert credit.provenance(a_figure(records=[a_record(1), a_record(0)]), "quick", "cpu") == {
        "Made under": "profile quick",
        "Seeds": "0, 1",
        "Commit": "abc",
        "Hardware": "A chip, cpu, threads: 1",
        "Duration": "3 min in all",
        "Records": "mnist-1, mnist-0",
    }


def test_the_duration_is_a_lower_bound_if_a_run_was_resumed():
    resumed = a_record(1)
    resumed.provenance["resumed"] = True
    facts = credit.provenance(a_figure(records=[a_record(0), resumed]), "quick", "cpu")
    assert facts["Duration"] == "at least 3 min in all"


def test_a_name_must_suit_a_file_and_an_address():
    with pytest.raises(ValueError, match=r"name must be .* got '\.\./Table 1'"):
        Table("../Table 1", "Title", "Caption.", pd.DataFrame())


def test_an_export_that_cannot_be_written_names_the_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"cannot write .*small\.csv"):
        a_table().export(tmp_path / "file", "smoke")


if __name__ == "__main__":
    export_both(sys.argv[1])
