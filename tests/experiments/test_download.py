"""Downloads, against a server on loopback that misbehaves on request."""

import errno
import gzip
import hashlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from generated_files import digit_arrays, idx_bytes, mushroom_rows, table_text

from bbb_experiments.data import DataError, catalogue, digits, download, load_mnist, load_mushroom, locate, mushroom

FILES = {f"{name}.gz": idx_bytes(array) for name, array in digit_arrays(seed=5, sizes=(30, 20)).items()}
TABLE = table_text(mushroom_rows(seed=5, size=20)).encode()
NAME = catalogue.TRAIN_IMAGES


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """``/MANNER/NAME`` serves a file in that manner, unless the server has other manners queued."""

    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.server.requests.append(self.path)
        manner = self.server.queued.pop(0) if self.server.queued else manner
        body = gzip.compress(FILES[name]) if name in FILES else TABLE
        wrong = {"page": b"<html>Log in to the network</html>", "other": gzip.compress(b"other")}
        body = wrong.get(manner, body)
        if manner == "silent":
            self.server.release.wait()
        elif manner.isdigit():
            self.send_error(int(manner))
        else:
            with suppress(OSError):  # the client may have given up
                self.send_body(manner, body)

    def send_body(self, manner, body):
        self.send_response(200)
        if manner != "cut-unannounced":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100])
        if manner == "stall":
            self.server.stalled.set()
            self.server.release.wait()
        if not manner.startswith("cut"):
            self.wfile.write(body[100:])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.setattr(download, "PAUSES_SECONDS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("BBB_CACHE", str(tmp_path))
    monkeypatch.delenv("BBB_DATA", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.queued, server.stalled, server.release = [], [], threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def online(server, monkeypatch):
    """Downloads are allowed, and the served files stand in for the published ones."""
    served = {"mirrors": [f"{server.url}/good/"]}
    mnist = replace(catalogue.MNIST, digests={name: sha256(data) for name, data in FILES.items()}, **served)
    table = replace(catalogue.MUSHROOM, digests={catalogue.MUSHROOM_TABLE: sha256(TABLE)}, **served)
    monkeypatch.setattr(digits, "MNIST", mnist)
    monkeypatch.setattr(mushroom, "MUSHROOM", table)
    monkeypatch.delenv("BBB_OFFLINE")


def fetch(server, folder, *manners):
    urls = [f"{server.url}/{manner}/{NAME}" for manner in manners]
    download.download(urls, folder / NAME, sha256(FILES[NAME]))


def contents(folder):
    return {path.name: gzip.decompress(path.read_bytes()) for path in folder.iterdir() if path.suffix != ".lock"}


def test_data_sets_are_downloaded_once(server, online, tmp_path):
    for _ in range(2):
        assert load_mnist().train_images.numpy().tobytes() == FILES[NAME][16:]
        assert load_mushroom().checksum == sha256(TABLE)
    assert len(server.requests) == 5
    assert locate("mnist") == locate("mnist", tmp_path) == tmp_path / "MNIST" / "raw"


def test_a_failure_says_what_is_wanted_and_the_next_try_carries_on(server, online, tmp_path):
    server.queued += ["good", "good", "503", "503", "503"]
    with pytest.raises(DataError, match=f"could not be downloaded.*503.*Looked in.*{NAME}.*BBB_DATA="):
        load_mnist()
    assert locate("mnist") is None
    server.requests.clear()
    load_mnist()
    assert server.requests == [f"/good/{catalogue.TEST_IMAGES}", f"/good/{catalogue.TEST_LABELS}"]


def test_offline_means_no_request(server, online, monkeypatch):
    monkeypatch.setenv("BBB_OFFLINE", "1")
    with pytest.raises(DataError, match="BBB_OFFLINE"):
        load_mnist()
    assert not server.requests


def test_allowing_other_data_does_not_loosen_downloads(server, online):
    server.queued += ["other"] * 3
    with pytest.raises(DataError, match="wrong checksum"):
        load_mushroom(allow_other=True)


FAULTS = {
    "404": "404",
    "503": "503",
    "page": "HTML",
    "other": "wrong checksum",
    "cut": "IncompleteRead",
    "cut-unannounced": "cut short",
    "silent": "timed out",
    "stall": "timed out",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_server_leaves_no_file(fault, server, tmp_path, monkeypatch):
    if fault in ("silent", "stall"):
        monkeypatch.setattr(download, "SILENCE_SECONDS", 0.05)
    with pytest.raises(DataError, match=f"{NAME}: .*{FAULTS[fault]}"):
        fetch(server, tmp_path, fault)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("fault", ["404", "page", "other", "cut"])
def test_the_next_mirror_is_tried(fault, server, tmp_path):
    fetch(server, tmp_path, fault, "good", "503")
    assert server.requests == [f"/{fault}/{NAME}", f"/good/{NAME}"]
    assert contents(tmp_path) == {NAME: FILES[NAME]}


def test_a_passing_fault_is_retried(server, tmp_path):
    server.queued += ["503", "cut"]
    fetch(server, tmp_path, "good")
    assert len(server.requests) == 3
    assert contents(tmp_path) == {NAME: FILES[NAME]}


def test_a_full_disk_is_not_blamed_on_the_server(server, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pooch.core.shutil.move", full)
    with pytest.raises(DataError, match="No space left.*BBB_CACHE"):
        fetch(server, tmp_path, "good")
    assert len(server.requests) == 1
    assert contents(tmp_path) == {}


def test_a_download_under_way_has_no_name_yet_and_a_second_waits_for_it(server, tmp_path):
    server.queued.append("stall")
    with ThreadPoolExecutor() as thread:
        first = thread.submit(fetch, server, tmp_path, "good")
        assert server.stalled.wait(60) and not (tmp_path / NAME).exists()
        threading.Timer(0.2, server.release.set).start()
        fetch(server, tmp_path, "good")
    first.result()
    assert len(server.requests) == 1
    assert contents(tmp_path) == {NAME: FILES[NAME]}


def test_a_cache_that_cannot_be_written_is_named(server, online, tmp_path):
    (tmp_path / "MNIST").write_text("a file in the way")
    with pytest.raises(DataError, match="cannot write .*BBB_CACHE"):
        load_mnist()


@pytest.mark.parametrize("name", catalogue.DATA_SETS)
def test_no_data_set_depends_on_one_host(name):
    assert len({urlsplit(mirror).hostname for mirror in catalogue.DATA_SETS[name].mirrors}) >= 2
