"""Where a data set is: in the user's folder, where a system package puts it, in the cache, or online."""

import os
from pathlib import Path

import platformdirs

from bbb_experiments.config import switch
from bbb_experiments.data.catalogue import DATA_SETS, MUSHROOM_TABLE, DataSet
from bbb_experiments.data.download import download
from bbb_experiments.data.files import DataError

Files = dict[str, Path]  # from a file's published name to where it is


def locate(name: str, folder: Path | str | None = None) -> Path | None:
    """The folder from which the data set ``name`` would be loaded, or None. Nothing is downloaded or checked."""
    if name not in DATA_SETS:
        raise DataError(f"name must be one of {', '.join(DATA_SETS)}, got {name!r}")
    try:
        files = find(DATA_SETS[name], user_folder(folder))
    except DataError:
        return None
    return next(iter(files.values())).parent if files else None


def obtain(data_set: DataSet, folder: Path | str | None) -> Files:
    """The data set's files, downloaded if they are not at hand."""
    root = user_folder(folder)
    if files := find(data_set, root):
        return files
    files = {name: _cache(data_set) / name for name in data_set.digests}
    try:
        if switch("BBB_OFFLINE"):
            raise DataError("BBB_OFFLINE forbids it")
        for name, target in files.items():
            download([mirror + name for mirror in data_set.mirrors], target, data_set.digests[name])
    except DataError as error:
        looked = ", ".join(map(str, _places(data_set, root)))
        raise DataError(
            f"{data_set.title} was not found, and could not be downloaded ({error}). Looked in {looked}. "
            f"Put {', '.join(files)} in DIR/{data_set.subfolders[0]}, for a folder DIR of your choice, and set BBB_DATA=DIR"
        ) from None
    return files


def find(data_set: DataSet, root: Path | None) -> Files:
    """The files in the first place that has any. Only the cache may hold part of a set, which then counts as none."""
    if root and not root.is_dir():
        raise DataError(f"The data folder {root} {'is a file, not a folder' if root.exists() else 'does not exist'}")
    for place in _places(data_set, root):
        files = files_in(place, data_set)
        if not (missing := [name for name in data_set.digests if name not in files]):
            return files
        if files and place != _cache(data_set):
            raise DataError(f"{place} holds only part of {data_set.title}: it lacks {', '.join(missing)}")
    return {}


def files_in(folder: Path, data_set: DataSet) -> Files:
    """Those of the data set's files that lie straight in ``folder``, under any of their usual names."""
    paths = ((name, folder / spelling) for name in data_set.digests for spelling in _spellings(name))
    return {name: path for name, path in paths if os.path.isfile(path)}


def user_folder(folder: Path | str | None) -> Path | None:
    """The folder that the user named, as an argument or else in ``BBB_DATA``."""
    named = folder or os.environ.get("BBB_DATA")
    return Path(os.path.expanduser(named)).absolute() if named else None


def _spellings(name: str) -> list[str]:
    """Of several that are there, the last is taken."""
    stem = name.removesuffix(".gz")
    other = "mushrooms.csv" if name == MUSHROOM_TABLE else stem.replace("-idx", ".idx")
    return [f"{other}.gz", other, f"{stem}.gz", stem]


def _places(data_set: DataSet, root: Path | None) -> list[Path]:
    own = [root / subfolder for subfolder in data_set.subfolders] if root else []
    return [*own, *data_set.system_folders, _cache(data_set)]


def _cache(data_set: DataSet) -> Path:
    """The cache is laid out as a ``BBB_DATA`` folder, so it can be copied to a machine that is offline."""
    cache = os.environ.get("BBB_CACHE") or platformdirs.user_cache_dir("bbb")
    return Path(os.path.expanduser(cache), data_set.subfolders[0]).absolute()
