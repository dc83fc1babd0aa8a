"""The site that ``make book`` built, or the one in ``BBB_SITE``, as a reader with a phone and no network meets it."""

import os
from pathlib import Path

import pandas as pd
import pytest
import yaml
from book_tools import ROOT, code_cells, every_chapter, lacking
from chapters import CONFIG, install_cell, listed_pages
from site_checks import (
    PHONE,
    anchors,
    browser_faults,
    latex_faults,
    launch_links,
    link_faults,
    offline_browser,
    parsed,
    pdf_faults,
    served,
    visit,
)

import bbb
from bbb_experiments.results import RESULTS

FORMATS = {"figure": ["pdf", "svg", "png", "csv"], "table": ["csv", "tex", "md"]}


@pytest.fixture(scope="module")
def site():
    folder = Path(os.environ.get("BBB_SITE") or ROOT / "_build" / "html").resolve()
    return folder if (folder / "searchindex.js").is_file() else lacking("the built site: run `make book` first")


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
    assert_no_faults({page: browser_faults(phone, f"{address}{page}.html")})


def test_search_finds_pruning(address, phone):
    with visit(phone, f"{address}search.html?q=pruning") as (page, faults):
        page.get_by_text("Search finished").wait_for()
        assert page.locator("#search-results a[href^='pruning.html']").count() > 0
        assert faults == []


def test_no_link_or_anchor_is_broken(site):
    pages = [path for path in site.rglob("*.html") if "_static" not in path.relative_to(site).parts]
    assert_no_faults({path.name: link_faults(site, path) for path in pages})


@every_chapter
def test_a_page_offers_its_notebook(chapter, site):
    link = parsed(site / f"{chapter.stem}.html").select_one("a.btn-download-source-button[href$='.ipynb']")
    cells = code_cells(site / link["href"])
    assert cells[0].source == install_cell()
    assert len(cells) == len(code_cells(chapter))


@every_chapter
def test_a_page_names_its_profile_and_offers_every_format_of_each_exhibit(chapter, site):
    page = parsed(site / f"{chapter.stem}.html")
    assert page.select(".profile-banner")
    for exhibit in page.select("figure.exhibit"):
        links = [Path(link["href"]) for link in exhibit.select("a[download]")]
        assert [link.suffix[1:] for link in links] == FORMATS["figure" if exhibit.img else "table"]
        assert all(link.parent.name == "downloads" and (site / link).is_file() for link in links)
        assert [summary.text for summary in exhibit.select("summary")] == ["Cite", "Provenance"]


@every_chapter
def test_launch_buttons_show_only_if_there_is_a_repository(chapter, site):
    repository = yaml.safe_load(CONFIG.read_text(encoding="utf-8"))["repository"]["url"]
    assert len(launch_links(site / f"{chapter.stem}.html")) == (3 if repository else 0)


def test_each_of_the_papers_figures_and_tables_is_there(site):
    assert set(RESULTS) <= {path.stem for path in exports(site, "csv")}


def test_the_api_page_documents_every_public_name(site):
    assert {f"bbb.{name}" for name in bbb.__all__} <= anchors(site / "api.html")


def test_every_pdf_is_fit_for_a_paper(site):
    assert_no_faults({path.name: pdf_faults(path) for path in exports(site, "pdf")})


def test_every_latex_table_compiles_and_fits(site, tmp_path):
    assert_no_faults({path.name: latex_faults(path, tmp_path) for path in exports(site, "tex")})


def test_every_csv_has_rows_that_name_their_profile(site):
    assert [path.name for path in exports(site, "csv") if pd.read_csv(path)["profile"].dropna().empty] == []
