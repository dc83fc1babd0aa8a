"""Downloads, by Pooch, from each mirror in turn. A file gets its name only once its content has been checked."""

import io
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from requests import RequestException

from .files import BadFile, DataError, cache_entry, content_digest

SILENCE_SECONDS = 20.0  # the longest wait for a server to say anything
PAUSES_SECONDS = (0.0, 1.0, 4.0)  # before each round of the mirrors


class DownloadError(DataError):
    """No server delivered the file."""


def download(urls: Sequence[str], target: Path, digest: str, max_bytes: int) -> None:
    """Make sure that ``target`` exists, from the first of ``urls`` whose decompressed content has this ``digest``."""
    import pooch  # it imports tqdm.auto, which warns in a notebook that has no widgets

    class Limited(io.BufferedWriter):  # or a server that never stops would fill the disk
        def write(self, chunk: Any) -> int:
            if self.tell() > max_bytes:
                raise BadFile(target, f"is far larger than this data set: over {max_bytes:,} bytes")
            return super().write(chunk)

    def checked(url: str, draft: str, _: object) -> None:  # Pooch's own hash is of the bytes, which mirrors recompress
        with Limited(io.FileIO(draft, "w")) as file:
            pooch.HTTPDownloader(timeout=SILENCE_SECONDS)(url, file, None)
        if content_digest(Path(draft), max_bytes) != digest:
            raise BadFile(target, "has the wrong checksum")

    name, failures = target.name, {}
    with cache_entry(target):
        for pause in PAUSES_SECONDS:
            time.sleep(pause)
            for url in urls:
                try:
                    pooch.Pooch(target.parent, "", {name: None}, {name: url}).fetch(name, downloader=checked)
                    return
                except (RequestException, BadFile) as error:
                    failures[url] = f"what it sent {error.cause}" if isinstance(error, BadFile) else str(error)
    raise DownloadError("; ".join(f"{url}: {cause}" for url, cause in failures.items()))
