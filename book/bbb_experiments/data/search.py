"""Finding a data set: in the user's folder, then where a system package puts it, then in the cache, then online."""

import os
import re
from pathlib import Path

from .catalogue import DATA_SETS, FASHION_MNIST, MNIST, MUSHROOM_TABLE, TRAIN_LABELS, DataSet
from .download import DownloadError, download
from .environment import cache_folder, switch, user_folder
from .files import BadFile, DataError, content_digest, reading

OTHER_NAMES = {MUSHROOM_TABLE: ("mushrooms.csv", "mushroom.csv", "agaricus-lepiota.csv", "agaricus-lepiota.data.txt")}

Files = dict[str, Path]  # from a file's published name to where it is


def locate(name: str, folder: Path | str | None = None) -> Path | None:
    """The folder from which the data set ``name`` would be loaded, or None if it is not all at hand.

    Nothing is downloaded or written, and the content is not checked.
    """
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
    if switch("BBB_OFFLINE"):
        raise not_found(data_set, root, "BBB_OFFLINE forbids downloading it")
    files = {name: download_folder(data_set) / name for name in data_set.digests}
    try:
        for name, target in files.items():
            urls = [f"{mirror.rstrip('/')}/{name}" for mirror in data_set.mirrors()]
            download(urls, target, data_set.digests[name], data_set.max_bytes)
    except DownloadError as error:
        raise not_found(data_set, root, f"it could not be downloaded ({error})") from None
    return files


def find(data_set: DataSet, root: Path | None) -> Files | None:
    """The first complete set of files. Part of a set in the user's folder is a mistake, and is not passed over."""
    if root is not None:
        if not os.path.isdir(root):
            problem = "is a file, not a folder" if os.path.exists(root) else "does not exist"
            raise DataError(f"The data folder {root} {problem}. {advice(data_set)}")
        found = [files_in(place, data_set) for place in subfolders(root, data_set)]
        loose = files_in(root, data_set)
        if loose and owner(loose, root, data_set) == data_set.name:
            found.append(loose)
        if files := max(found, key=len, default=None):
            if missing := [name for name in data_set.digests if name not in files]:
                place = next(iter(files.values())).parent
                raise DataError(f"{place} holds only part of {data_set.title}: it lacks {', '.join(missing)}")
            return files
    for place in (*data_set.system_folders, download_folder(data_set)):
        if len(files := files_in(place, data_set)) == len(data_set.digests):
            return files
    return None


def owner(files: Files, folder: Path, wanted: DataSet) -> str:
    """Which data set some loose files are. Fashion-MNIST has MNIST's file names: its labels or its folder tell."""
    if TRAIN_LABELS not in wanted.digests:
        return wanted.name
    try:
        digest = content_digest(files[TRAIN_LABELS], wanted.max_bytes) if TRAIN_LABELS in files else None
    except BadFile:
        digest = None  # the reader will say what is wrong with it
    for data_set in (MNIST, FASHION_MNIST):
        if digest == data_set.digests[TRAIN_LABELS]:
            return data_set.name
    label = plain((folder.parent if folder.name == "raw" else folder).name)
    return FASHION_MNIST.name if label in map(plain, FASHION_MNIST.subfolders) else MNIST.name


def plain(name: str) -> str:
    """A name without case or punctuation, so that ``train-images.idx3-ubyte`` is ``train-images-idx3-ubyte``."""
    return re.sub(r"[-_. ]", "", name.lower())


def entries(folder: Path, name: str) -> list[Path]:
    """Whatever in ``folder`` is called ``name``, however that is spelt."""
    if not os.path.isdir(folder):
        return []
    with reading(folder):
        return sorted(folder / entry for entry in os.listdir(folder) if plain(entry) == plain(name))


def subfolders(root: Path, data_set: DataSet) -> list[Path]:
    found = []
    for subfolder in data_set.subfolders:
        places = [root]
        for part in subfolder.split("/"):
            places = [entry for place in places for entry in entries(place, part)]
        found += places
    if plain(root.name) in map(plain, data_set.subfolders):  # the user named MNIST itself, not the folder above it
        found += entries(root, "raw")
    return found


def files_in(folder: Path, data_set: DataSet) -> Files:
    """Those of the data set's files that lie straight in ``folder``, unpacked ones for preference."""
    files = {}
    for name in data_set.digests:
        stems = (name.removesuffix(".gz"), *OTHER_NAMES.get(name, ()))
        candidates = (path for stem in stems for suffix in ("", ".gz") for path in entries(folder, stem + suffix))
        if path := next(filter(os.path.isfile, candidates), None):
            files[name] = path
    return files


def download_folder(data_set: DataSet) -> Path:
    """The cache is laid out as a ``BBB_DATA`` folder, so it can be copied to a machine that is offline."""
    return cache_folder() / data_set.subfolders[0]


def advice(data_set: DataSet) -> str:
    names, place = ", ".join(data_set.digests), data_set.subfolders[0]
    return f"Put {names} in DIR/{place}, for a folder DIR of your choice, and set BBB_DATA=DIR"


def not_found(data_set: DataSet, root: Path | None, reason: str) -> DataError:
    places = [*(root / subfolder for subfolder in data_set.subfolders), root] if root else []
    places += [*data_set.system_folders, download_folder(data_set)]
    looked = ", ".join(map(str, places))
    return DataError(f"{data_set.title} was not found, and {reason}. Looked in {looked}. {advice(data_set)}")
