"""Downloads that time out, retry, try each mirror, and put a file under its name only once it has been checked.

torchvision supplies the mirrors of its data sets. Its own downloader is not used, because it waits for ever, takes any
amount, and writes straight to the final name.
"""

import http.client
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

from .files import CHUNK, BadFile, DataError, cache_entry, content_digest, draft_of, flush_to_disk

SILENCE_SECONDS = 20.0  # the longest wait for a server to say anything
TRANSFER_SECONDS = 900.0  # the longest that one file may take
PAUSES_SECONDS = (0.0, 1.0, 4.0)  # before each round of the mirrors


class DownloadError(DataError):
    """A server did not deliver the file."""


def download(urls: Sequence[str], target: Path, digest: str, max_bytes: int) -> None:
    """Make sure that ``target`` exists, from the first of ``urls`` whose decompressed content has this ``digest``."""
    with cache_entry(target), draft_of(target) as draft:
        if target.is_file():  # perhaps another process fetched it while this one waited
            return
        failures = {}
        for pause in PAUSES_SECONDS:
            time.sleep(pause)
            for url in urls:
                print(f"Downloading {url}", file=sys.stderr)
                try:
                    with draft.open("wb") as file:
                        file.writelines(receive(url, max_bytes))
                        flush_to_disk(file)
                    if content_digest(draft, max_bytes) != digest:
                        raise BadFile(draft, "has the wrong checksum")
                except DownloadError as error:
                    failures[url] = str(error)
                except BadFile as error:
                    failures[url] = f"what it sent {error.cause}"
                else:
                    draft.replace(target)
                    return
        raise DownloadError("; ".join(f"{url}: {cause}" for url, cause in failures.items()))


def receive(url: str, max_bytes: int) -> Iterator[bytes]:
    """The body of the answer at ``url``, piece by piece."""
    deadline, size = time.monotonic() + TRANSFER_SECONDS, 0
    try:
        with urllib.request.urlopen(url, timeout=SILENCE_SECONDS) as response:
            promised = response.length or 0
            while max(size, promised) <= max_bytes and (piece := response.read1(CHUNK)):
                if time.monotonic() > deadline:
                    raise DownloadError(f"it took over {TRANSFER_SECONDS:g} seconds")
                size += len(piece)
                yield piece
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(" ".join(str(error).split())) from None
    if max(size, promised) > max_bytes:
        raise DownloadError(f"it is far larger than this data set: over {max_bytes:,} bytes")
    if size < promised:
        raise DownloadError(f"it was cut short after {size:,} of {promised:,} bytes")
