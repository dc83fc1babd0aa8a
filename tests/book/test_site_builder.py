"""The script behind ``make book``, on tiny chapters."""

import sys

import pytest
import yaml
from book_tools import assert_succeeded, code_cells, run, write_notebook
from chapters import BOOK, CONFIG, share_cores
from site_checks import launch_links


def build(folder, *arguments, **variables):
    script = BOOK / "_scripts" / "build_site.py"
    return run(sys.executable, script, *arguments, "--output", folder, cwd=folder, BBB_DEVICE="cpu", **variables)


def test_with_a_repository_the_buttons_open_the_chapter_there(tmp_path):
    config = yaml.safe_load(CONFIG.read_text(encoding="utf-8"))
    config["repository"] |= {"url": "https://github.com/OWNER/NAME", "branch": "trunk"}
    config["sphinx"]["local_extensions"] = dict.fromkeys(config["sphinx"]["local_extensions"], str(BOOK / "_ext"))
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
    result = build(tmp_path, write_notebook(tmp_path / "tiny.ipynb"), "--config", "config.yml")
    assert_succeeded(result)
    assert "WARNING" not in result.stdout
    site = tmp_path / "_build" / "html"
    assert launch_links(site / "tiny.html") == [
        "https://mybinder.org/v2/gh/OWNER/NAME/trunk?urlpath=lab/tree/book/tiny.ipynb",
        "https://colab.research.google.com/github/OWNER/NAME/blob/trunk/book/tiny.ipynb",
        "https://github.com/OWNER/NAME",
    ]
    assert '"https://github.com/OWNER/NAME@trunk"' in code_cells(site / "_sources" / "tiny.ipynb")[0].source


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
