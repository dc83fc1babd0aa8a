"""The script behind ``make book``, on tiny chapters."""

import sys

import nbformat
import pybtex.database
import pytest
import yaml
from addresses import addressed
from book_tools import OPENING, assert_succeeded, code_cells, run, write_notebook
from chapters import BOOK, CONFIG, share_cores
from nbformat.v4 import new_markdown_cell
from site_checks import launch_links, link_faults, notebook_links, parsed

from bbb_experiments.errors import UserError

PROSE = """## 2 ways

[The table](tiny.ipynb#table2), `bbb.fit(model)`, `bbb.nothing` and [`bbb.predict`](https://example.org) are by Gal and
Ghahramani (2016), [Blundell et al. (2015)](https://arxiv.org/abs/1505.05424), Guo et al. (1999) and others (LeCun et al., 1998).
"""
EXHIBITS = """
import pandas as pd
from bbb_experiments.presentation import Figure, Table, subplots

frame = pd.DataFrame({"See": ["[The ways](tiny.ipynb#2-ways)", "`bbb.prune`"]})
book.show(Table("table2", "Links", "Caption.", frame))
book.show(Figure("empty", "Nothing", "Caption.", 'Bare "axes"', subplots()[0], frame))
"""
SITE = "https://owner.github.io/NAME/"


def build(folder, *arguments, **variables):
    script = BOOK / "_site" / "build_site.py"
    return run(sys.executable, script, *arguments, "--output", folder, cwd=folder, BBB_DEVICE="cpu", **variables)


def write_config(folder, repository="", site=""):
    config = yaml.safe_load(CONFIG.read_text(encoding="utf-8"))
    config["repository"] |= {"url": repository, "branch": "trunk"}
    config["html"]["baseurl"] = site
    config["sphinx"]["local_extensions"] = dict.fromkeys(
        config["sphinx"]["local_extensions"], str(BOOK / "_site" / "extensions")
    )
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    return folder / "config.yml"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A chapter and a short API page, with the repository's address from the file and the site's from GitHub."""
    folder = tmp_path_factory.mktemp("addressed")
    notebook = nbformat.read(chapter := write_notebook(folder / "tiny.ipynb", OPENING, EXHIBITS), as_version=4)
    notebook.cells.append(new_markdown_cell(PROSE))
    nbformat.write(notebook, chapter)
    functions = "".join(f".. py:function:: bbb.{name}\n" for name in ("fit", "predict", "prune"))
    (folder / "api.md").write_text(f"# API\n\n```{{eval-rst}}\n{functions}```\n")
    config = write_config(folder, "https://github.com/OWNER/NAME")
    result = build(folder, chapter, "api.md", "--config", config, BBB_GITHUB="OWNER/NAME")
    assert_succeeded(result)
    assert "WARNING" not in result.stdout
    return folder / "_build" / "html"


def test_with_a_repository_the_buttons_open_the_chapter_there(site):
    assert launch_links(site / "tiny.html") == [
        "https://mybinder.org/v2/gh/OWNER/NAME/trunk?urlpath=lab/tree/book/tiny.ipynb",
        "https://colab.research.google.com/github/OWNER/NAME/blob/trunk/book/tiny.ipynb",
        "https://github.com/OWNER/NAME",
    ]
    assert "git+https://github.com/OWNER/NAME@trunk" in code_cells(site / "_sources" / "tiny.ipynb")[0].source


def test_mentions_and_links_in_cells_lead_to_their_pages(site):
    page = parsed(site / "tiny.html")
    links = {" ".join(link.text.split()): link["href"] for link in page.select("article section section > p a, td a")}
    assert (links["bbb.fit(model)"], links["bbb.prune"]) == ("api.html#bbb.fit", "api.html#bbb.prune")
    assert (links["bbb.predict"], links["The ways"]) == ("https://example.org", "tiny.html#ways")
    cited = [text for text, to in links.items() if to.startswith("bibliography.html#")]
    assert cited == ["Gal and Ghahramani (2016)", "LeCun et al., 1998"] and "bbb.nothing" not in links
    assert "Ghahramani" in parsed(site / "bibliography.html").find(id=links[cited[0]].partition("#")[2]).text
    assert link_faults(site, site / "tiny.html") == []


def test_a_picture_moves_into_its_figure(site):
    (image,) = parsed(site / "tiny.html").select("article img")
    assert (image.find_parent("figure")["id"], image["src"]) == ("figure-empty", "downloads/empty.png")
    assert (image["alt"], image["width"]) == ('Bare "axes"', "439")


def test_with_an_address_citations_downloaded_notebooks_and_the_footer_lead_to_the_site(site):
    entries = pybtex.database.parse_file(site / "downloads" / "bbb.bib").entries
    assert (entries["bbb"].fields["url"], entries["bbb-table2"].fields["url"]) == (SITE, f"{SITE}tiny.html#table2")
    assert {f"{SITE}tiny.html#table2", f"{SITE}tiny.html#ways"} < set(notebook_links(site / "_sources" / "tiny.ipynb"))
    if (site / "downloads" / "bbb-source.tar.gz").exists():
        assert f"@ {SITE}downloads/bbb-source.tar.gz" in parsed(site / "tiny.html").select_one(".site-downloads").text


@pytest.mark.parametrize(
    ("github", "given", "expected"),
    [
        (None, "", ("", "")),
        ("Me/book", "", ("https://github.com/Me/book", "https://me.github.io/book/")),
        ("Me/me.github.io", "", ("https://github.com/Me/me.github.io", "https://me.github.io/")),
        ("Me/book", "https://example.org", ("https://github.com/Me/book", "https://example.org/")),
    ],
)
def test_github_fills_in_only_the_addresses_that_are_empty(github, given, expected, tmp_path):
    settings = addressed(write_config(tmp_path, site=given), github)
    assert (settings["repository"]["url"], settings["html"]["baseurl"]) == expected
    assert bool(settings["launch_buttons"]["colab_url"]) == (github is None)


def test_a_repositorys_name_must_have_its_owner():
    with pytest.raises(UserError, match="BBB_GITHUB must be like OWNER/NAME, got 'book'"):
        addressed(CONFIG, "book")


def test_chapters_run_side_by_side_and_a_failure_names_its_own(tmp_path):
    meeting = """
import os, pathlib, time
assert os.environ["OMP_NUM_THREADS"] == "1"
pathlib.Path("{}").touch()
for _ in range(1200):
    if os.path.exists("{}"):
        break
    time.sleep(0.1)
else:
    raise TimeoutError
"""
    sound = write_notebook(tmp_path / "sound.ipynb", meeting.format("one", "other"))
    broken = write_notebook(tmp_path / "broken.ipynb", meeting.format("other", "one"), "1 / 0")
    result = build(tmp_path, sound, broken, OMP_NUM_THREADS=2)
    assert result.returncode == 1
    assert "Finished sound.ipynb" in result.stdout and "error: broken.ipynb failed" in result.stdout
    assert "ZeroDivisionError" in result.stdout.strip().splitlines()[-1]
    assert not (tmp_path / "_build" / "html").exists()


def test_a_misspelt_profile_gives_one_line_before_anything_runs(tmp_path):
    result = build(tmp_path, write_notebook(tmp_path / "tiny.ipynb"), BBB_PROFILE="qiuck")
    assert result.returncode == 1
    assert result.stdout == "error: profile must be one of recorded, smoke, quick, paper, got 'qiuck'\n"


@pytest.mark.parametrize(
    ("profile", "expected"),
    [("recorded", (2, {"BBB_JOBS": "1", "OMP_NUM_THREADS": "4"})), ("paper", (1, {"BBB_JOBS": "2"}))],
)
def test_either_notebooks_or_runs_share_the_cores_but_never_both(profile, expected):
    assert share_cores(profile, cores=8, jobs=2) == expected
