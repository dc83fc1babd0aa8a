"""The site that ``make book`` built, or the one in ``BBB_SITE``, as a reader with a phone and no network meets it."""

import inspect
import os
import re
import tarfile
from pathlib import Path

import pandas as pd
import pybtex.database
import pytest
import yaml
from book_tools import ROOT, code_cells, every_chapter, lacking, run, uses_the_experiments
from chapters import BOOK, install_cell, listed_pages
from site_checks import (
    ARTICLES,
    CONTRAST,
    PHONE,
    anchors,
    browser_faults,
    latex_faults,
    launch_links,
    link_faults,
    notebook_links,
    offline_browser,
    parsed,
    pdf_faults,
    served,
    visit,
)

import bbb
from bbb_experiments.results import RESULTS

FITTING = ("index", "pruning", "bandits", "calibration", "true-posterior", "speed")  # no table on these may scroll
FORMATS = {"figure": ["pdf", "svg", "png", "csv", "tex"], "table": ["csv", "tex", "md"]}


@pytest.fixture(scope="module")
def site():
    folder = Path(os.environ.get("BBB_SITE") or ROOT / "_build" / "html").resolve()
    return folder if (folder / "searchindex.js").is_file() else lacking("the built site: run `make book` first")


@pytest.fixture(scope="module")
def config(site):
    """The configuration that the site was built with."""
    return site.parent / "config.yml"


@pytest.fixture(scope="module")
def address(site):
    with served(site) as address:
        yield address


@pytest.fixture(scope="module")
def phone():
    with offline_browser() as browser:
        yield browser.new_context(viewport=PHONE)


def exports(site, suffix):
    paths = sorted((site / "downloads").glob(f"*.{suffix}"))
    assert paths
    return paths


def assert_no_faults(faults):
    if lines := [f"{name}: {fault}" for name, found in faults.items() for fault in found]:
        pytest.fail("\n".join(lines), pytrace=False)


@pytest.mark.parametrize("page", [page.stem for page in listed_pages()])
def test_a_page_has_no_fault_in_the_browser(page, address, phone):
    assert_no_faults({page: browser_faults(phone, f"{address}{page}.html", () if page in FITTING else ("table",))})


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("pruning", "pruning.html"),
        ("Figure 6", "bandits.html#figure6"),
        ("table 2", "pruning.html#table2"),
        ("cuda", "rerunning.html#on-a-gpu"),
        ("reparameterization", "reparameterisation.html"),
    ],
)
def test_a_search_puts_the_right_place_first(query, first, address, phone):
    with visit(phone, f"{address}search.html?q={query}") as (page, faults):
        assert page.locator("#search-results a").first.get_attribute("href").startswith(first)
        assert faults == []


def test_each_place_that_the_search_puts_first_exists(site, config):
    for target in yaml.safe_load(config.read_text(encoding="utf-8"))["sphinx"]["config"]["search_first"]:
        page, _, anchor = target.partition("#")
        assert (anchor or "main-content") in anchors(site / f"{page}.html")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_signature_that_a_link_leads_to_can_be_read(theme, address, phone):
    with (
        phone.browser.new_context(color_scheme=theme) as context,
        visit(context, f"{address}api.html#bbb.fit") as (page, _),
    ):
        assert page.locator("html").get_attribute("data-theme") == theme
        assert page.locator("dt:target").evaluate(CONTRAST) >= 4.5


def test_no_link_or_anchor_is_broken(site):
    pages = [path for path in site.rglob("*.html") if "_static" not in path.relative_to(site).parts]
    assert_no_faults({path.name: link_faults(site, path) for path in pages})


@every_chapter
def test_a_page_offers_its_notebook_with_no_dead_link(chapter, site, config):
    link = parsed(site / f"{chapter.stem}.html").select_one("a.btn-download-source-button[href$='.ipynb']")
    cells = code_cells(site / link["href"])
    assert (cells[0].source == install_cell(config)) == uses_the_experiments(chapter)
    assert len(cells) == len(code_cells(chapter))
    assert [to for to in notebook_links(site / link["href"]) if not re.match(r"https?://|#.", to)] == []


@every_chapter
def test_a_page_names_its_profile_and_offers_every_format_of_each_exhibit(chapter, site):
    page = parsed(site / f"{chapter.stem}.html")
    assert bool(page.select(".profile-banner")) == uses_the_experiments(chapter)
    for exhibit in page.select("figure.exhibit"):
        links = [Path(link["href"]) for link in exhibit.select("a[download]")]
        assert not exhibit.find_previous_sibling("img"), "the picture was left outside its figure"
        assert [link.suffix[1:] for link in links] == FORMATS["figure" if exhibit.img else "table"]
        assert all(link.parent.name == "downloads" and (site / link).is_file() for link in links)
        assert [summary.text for summary in exhibit.select("summary")] == ["Cite", "Provenance"]


@every_chapter
def test_a_chapter_links_to_how_to_rerun_it(chapter, site):
    links = [link["href"] for link in parsed(site / f"{chapter.stem}.html").select("h1 + .rerun a")]
    assert links == ([] if chapter.stem in ("index", "rerunning") else ["rerunning.html"])


@every_chapter
def test_launch_buttons_show_only_if_there_is_a_repository(chapter, site, config):
    settings = yaml.safe_load(config.read_text(encoding="utf-8"))
    buttons = 2 + bool(settings["launch_buttons"]["colab_url"]) if settings["repository"]["url"] else 0
    assert len(launch_links(site / f"{chapter.stem}.html")) == buttons


def test_each_of_the_papers_figures_and_tables_is_there(site):
    assert set(RESULTS) <= {path.stem for path in exports(site, "csv")}


def test_the_api_page_documents_every_public_name(site):
    assert {f"bbb.{name}" for name in bbb.__all__} <= anchors(site / "api.html")


def test_the_api_page_shows_each_signature_as_it_was_written(site):
    page = parsed(site / "api.html")
    assert re.findall(r"~\w\S*|<(?:class|function) \S*|Alias for field", page.article.text) == []
    names = [name.text for name in page.select("[id='bbb.BayesMLP'] .sig-param > .n:first-child")]
    assert names == list(inspect.signature(bbb.BayesMLP).parameters)


def test_the_bibliography_lists_every_reference(site):
    references = pybtex.database.parse_file(BOOK / "references.bib").entries
    assert len(parsed(site / "bibliography.html").select("article .citation")) == len(references)


def test_one_file_holds_each_exhibits_entry_and_the_papers_once(site):
    entries = pybtex.database.parse_file(site / "downloads" / "bbb.bib").entries  # it refuses a repeated key
    assert set(entries) == {"bbb", "blundell2015weight", *(f"bbb-{path.stem}" for path in exports(site, "csv"))}


def test_the_footer_offers_the_source_with_nothing_untracked(site):
    if not (ROOT / ".git").exists():
        lacking("a clone of the repository")
    footer = parsed(site / "_modules" / "bbb" / "layers.html").select_one(".site-downloads")
    assert [link["href"] for link in footer.select("a")] == [
        f"../../downloads/bbb{end}" for end in ("-source.tar.gz", ".bib")
    ]
    assert re.fullmatch(r'pip install ".*bbb-source\.tar\.gz.*"', footer.code.text)
    with tarfile.open(site / "downloads" / "bbb-source.tar.gz") as archive:
        packed = {member.name.removeprefix("bbb/") for member in archive if not member.isdir()}
        tracked = run("git", "ls-tree", "-r", "--name-only", archive.pax_headers["comment"], cwd=ROOT)
    assert "pyproject.toml" in packed and packed == set(tracked.stdout.splitlines())


def test_every_pdf_is_fit_for_a_paper(site):
    assert_no_faults({path.name: pdf_faults(path) for path in exports(site, "pdf")})


@pytest.mark.parametrize("article", ARTICLES)
def test_every_figure_and_table_compiles_and_fits(article, site, tmp_path):
    assert_no_faults({article: latex_faults(exports(site, "tex"), tmp_path, article)})


def test_every_csv_has_rows_that_name_their_profile(site):
    assert [path.name for path in exports(site, "csv") if pd.read_csv(path)["profile"].dropna().empty] == []
