"""Downloads, by Pooch, from each mirror in turn. A file gets its name only once its content has been checked."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from bbb_experiments.data.files import DataError, unpack

SILENCE_SECONDS = 20.0  # the longest wait for a server to say anything
PAUSES_SECONDS = (0.0, 1.0, 4.0)  # before each round of the mirrors


def download(urls: Sequence[str], target: Path, digest: str) -> None:
    """Make sure that ``target`` exists, from the first of ``urls`` whose unpacked content has this ``digest``."""
    import pooch  # it imports tqdm.auto, which warns in a notebook that has no widgets
    from requests import RequestException

    def checked(url: str, draft: str, _: object) -> None:  # Pooch's own hash is of the bytes, which mirrors recompress
        pooch.HTTPDownloader(timeout=SILENCE_SECONDS)(url, draft, None)
        if hashlib.sha256(unpack(Path(name), Path(draft).read_bytes())).hexdigest() != digest:
            raise DataError(f"{name} has the wrong checksum")

    name, failures = target.name, {}
    try:
        with FileLock(target.with_name(f".{name}.lock")):  # so that one process of several downloads it
            for pause in PAUSES_SECONDS:
                time.sleep(pause)
                for url in urls:
                    try:
                        pooch.Pooch(target.parent, "", {name: None}, {name: url}).fetch(name, downloader=checked)
                        return
                    except (RequestException, DataError) as error:
                        failures[url] = error
    except OSError as error:
        raise DataError(f"cannot write {target}: {error.strerror}; set BBB_CACHE to another folder") from None
    raise DataError("; ".join(f"{url}: {error}" for url, error in failures.items()))
