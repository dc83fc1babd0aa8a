"""Records keep their format and their keys, and one that is damaged or too new is never read as a result."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bbb_experiments.records import FORMAT_VERSION, Record, RecordError, record_key
from bbb_experiments.runs import runner, settings_of

(FIXTURE,) = (Path(__file__).parents[1] / "fixtures" / "records" / "format-1").glob("*.json")


@pytest.fixture
def path(tmp_path):
    return shutil.copytree(FIXTURE.parent, tmp_path / "records") / FIXTURE.name


def rewrite(path, **changes):
    """Change the header, and give it the checksum that a writer would."""
    header = json.loads(path.read_text()) | changes
    del header["checksum"]
    checksum = hashlib.sha256(json.dumps(header, sort_keys=True).encode()).hexdigest()
    path.write_text(json.dumps(header | {"checksum": checksum}))


def test_a_record_of_format_1_still_opens_under_its_key():
    record = Record.load(FIXTURE)
    assert record.key == FIXTURE.stem
    assert (record.experiment, record.settings["steps"], record.summary["regret"]) == ("bandit", 8, 45)
    assert record.arrays["rewards"].tolist() == [-35, 0, 5, 5, 0, 0, 0, 5]


def test_a_stored_record_is_found_from_its_settings_under_its_key(tmp_path):
    """The list never changes: a user may hold any of these records, whether or not it still ships."""
    for line in (FIXTURE.parents[1] / "keys.jsonl").read_text().splitlines():
        stored = SimpleNamespace(**json.loads(line))
        (path := tmp_path / f"{stored.key}.json").touch()
        assert runner.find(settings_of(stored), tmp_path, stored.data) == path


def test_saving_and_loading_changes_nothing(tmp_path):
    record = Record.load(FIXTURE)
    again = Record.load(record.save(tmp_path))
    np.testing.assert_equal(vars(again), vars(record))
    assert [array.dtype for array in again.arrays.values()] == [array.dtype for array in record.arrays.values()]


def test_a_summary_may_hold_numpy_numbers_and_numbers_as_keys(tmp_path):
    summary = {"error": {400: np.float32(0.5), 1200: np.int64(2)}}
    path = replace(Record.load(FIXTURE), summary=summary).save(tmp_path)
    assert Record.load(path).summary == {"error": {"400": 0.5, "1200": 2}}


def test_a_key_covers_all_that_decides_the_numbers_but_no_unset_setting():
    parts = ["mnist", {"seed": 0}, "checksum", "threefry", 1]
    others = ["bandit", {"seed": 1}, "other", "torch-cpu", 2]
    keys = {record_key(*parts[:place], other, *parts[place + 1 :]) for place, other in enumerate(others)}
    assert len(keys | {record_key(*parts)}) == 6
    assert record_key("mnist", {"seed": 0, "added": None}, *parts[2:]) == record_key(*parts)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda contents: b"",
        lambda contents: contents[: len(contents) // 2],
        lambda contents: contents.replace(b"e", b"f", 1),
        lambda contents: b"[1]",
        lambda contents: b"\xff" * 100,
    ],
)
def test_a_damaged_record_is_named(path, suffix, damage):
    file = path.with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(RecordError, match=f"{path.name} is damaged"):
        Record.load(path)


def test_an_edited_summary_is_damage(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"summary": {"regret": 0}}))
    with pytest.raises(RecordError, match="does not match its checksum"):
        Record.load(path)


def test_a_record_without_its_arrays_or_under_another_name_is_damaged(path):
    with pytest.raises(RecordError, match=f"it is the record {path.stem}"):
        Record.load(Path(shutil.copy(path, path.with_stem("mnist-000000000000"))))
    path.with_suffix(".npz").unlink()
    with pytest.raises(RecordError, match="is damaged"):
        Record.load(path)


def test_a_newer_format_is_named_as_such(path):
    rewrite(path, format=FORMAT_VERSION + 1)
    with pytest.raises(RecordError, match=f"{path.name} has format {FORMAT_VERSION + 1}, which needs a newer bbb"):
        Record.load(path)


def test_nothing_is_pickled_or_unpickled(path, tmp_path):
    objects = {"objects": np.array([{}])}
    with pytest.raises(ValueError, match="allow_pickle"):
        replace(Record.load(path), arrays=objects).save(tmp_path)
    np.savez(archive := path.with_suffix(".npz"), **objects)
    rewrite(path, arrays=hashlib.sha256(archive.read_bytes()).hexdigest())
    with pytest.raises(RecordError, match="allow_pickle"):
        Record.load(path)
