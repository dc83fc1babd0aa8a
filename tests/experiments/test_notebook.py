"""The helper that every chapter opens. tests/book runs it in real kernels."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import matplotlib as mpl
import pandas as pd
import pytest
import torch

from bbb_experiments import bandit, notebook, regression
from bbb_experiments.config import PROFILES
from bbb_experiments.notebook import ParameterError, open_chapter
from bbb_experiments.presentation import Table
from bbb_experiments.presentation.page import varying
from bbb_experiments.runs import runner


@pytest.fixture(autouse=True)
def shown(monkeypatch, tmp_path):
    """What has been displayed."""
    outputs = []
    monkeypatch.setattr(notebook, "display", lambda data, **options: outputs.append(data))
    monkeypatch.chdir(tmp_path)
    for name in ("BBB_PROFILE", "BBB_OUT", "BBB_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    with mpl.rc_context():
        yield outputs


@pytest.mark.parametrize("profile", PROFILES)
def test_the_page_says_which_profile_made_it(profile, shown):
    assert open_chapter(profile).profile == profile
    assert f"Profile: <code>{profile}</code>" in shown[0]["text/html"]


def test_a_parameter_overrides_the_environment(monkeypatch):
    monkeypatch.setenv("BBB_PROFILE", "smoke")
    assert (open_chapter().profile, open_chapter("quick").profile) == ("smoke", "quick")


@pytest.mark.parametrize(("name", "value"), [("profile", "fast"), ("device", 0), ("device", "gpu"), ("out", True)])
def test_a_bad_parameter_is_named_with_its_value(name, value):
    with pytest.raises(ParameterError, match=f"{name} must be .* got {value!r}"):
        open_chapter(**{name: value})


def test_show_exports_and_names_the_files_without_a_link(shown, tmp_path):
    table = Table("small", "A table", "Caption.", pd.DataFrame({"x": [1.5]}))
    book = open_chapter(out="my results")
    book.show(table)
    book.show(table, varies=True)
    fixed, marked = (output["text/html"] for output in shown[1:])
    assert (
        "href" not in fixed and "<code>small.tex</code>" in fixed and (tmp_path / "my results" / "small.tex").is_file()
    )
    assert fixed.index("1.5</td>") < fixed.index("<!-- varies -->") and marked.startswith("<!-- varies -->")


def test_on_colab_maths_needs_no_mathjax(shown, monkeypatch):
    table = Table("small", "A table", r"Costs in \$, for $\sigma < 1$.", pd.DataFrame({r"$\beta_2$": [1.5]}))
    book = open_chapter()
    book.show(table)
    monkeypatch.setitem(sys.modules, "google.colab", sys)
    book.show(table)
    elsewhere, on_colab = (output["text/html"] for output in shown[1:])
    assert elsewhere.count('class="math"') == on_colab.count("<math") == 2
    assert "<msub>" in on_colab and "&#x0003C;" in on_colab and 'class="math"' not in on_colab


@pytest.mark.parametrize(("device", "used"), [("mps", "cpu"), ("mps:0", "cpu"), ("cuda", "cuda")])
def test_a_chapter_in_double_precision_leaves_only_apples_gpu(device, used):
    book = notebook.Chapter(replace(open_chapter().workspace, device=device))
    try:
        assert book.in_double_precision().device == used and torch.zeros(1).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_say_removes_the_indentation(shown):
    open_chapter().say("\n    One\n    two\n    ", varies=True)
    assert shown[-1]["text/markdown"].split() == varying("One two").split()
    assert "One\ntwo" in shown[-1]["text/markdown"]


def test_a_bandit_record_must_be_from_where_its_backend_runs(kernel):
    record, workspace = runner.shipped_record(bandit.plan("paper")[0]), open_chapter("smoke").workspace
    notebook.Chapter(replace(workspace, device="cuda")).assert_on_device(record)
    with pytest.raises(AssertionError, match="not on cuda"):
        notebook.Chapter(replace(workspace, device="cuda", fused=False)).assert_on_device(record)


def test_training_on_another_device_is_caught():
    book, from_a_gpu = open_chapter("smoke"), SimpleNamespace(provenance={"device": "cuda"})
    book.assert_on_device(torch.zeros(1), torch.nn.Linear(1, 1), SimpleNamespace(provenance={"device": "cpu"}))
    for elsewhere in (torch.zeros(1, device="meta"), torch.nn.Linear(1, 1, device="meta"), from_a_gpu):
        with pytest.raises(AssertionError, match="not on cpu"):
            book.assert_on_device(elsewhere)
    open_chapter("recorded").assert_on_device(from_a_gpu)


def test_a_chapter_reads_what_ships_and_trains_what_does_not(shown):
    book, own = open_chapter(), regression.Regression(units=4, epochs=1, draws=2)
    shipped, trained = book.records([first := regression.compared("paper")[0], own])
    assert shipped.key == runner.shipped_path(first).stem and trained.settings == own.to_dict()
    assert "No record ships for 1 of these" in shown[-1]["text/markdown"]


def test_changed_settings_are_a_notice_to_a_reader_and_a_failure_of_the_book(shown, monkeypatch):
    book, agent = open_chapter(banner=False), bandit.plan("paper")[0]
    book.note_changes(agent, agent)
    assert shown == []
    book.note_changes(agent.replace(pi=1), agent)
    assert "You have set `pi=1.0`." in shown[0]["text/markdown"]
    monkeypatch.setenv("BBB_AS_PUBLISHED", "1")
    with pytest.raises(AssertionError, match="pi=1"):
        book.note_changes(agent.replace(pi=1), agent)


@pytest.mark.parametrize("at_the_keyboard", [True, False])
def test_without_data_a_short_run_is_on_only_for_a_reader(at_the_keyboard, shown, monkeypatch, tmp_path):
    monkeypatch.delenv("BBB_DATA", raising=False)
    monkeypatch.setenv("BBB_CACHE", str(tmp_path))
    book = open_chapter(banner=False)
    shell = SimpleNamespace(kernel=None, get_parent=lambda: {"content": {"allow_stdin": at_the_keyboard}})
    monkeypatch.setattr(notebook, "get_ipython", lambda: shell)
    assert book.has_data("mushroom") == at_the_keyboard == (shown == [])
