"""A worker's first act. It imports nothing heavy, so the worker is deaf to Ctrl-C and mortal from its first moments."""

import os
import signal
import threading
from multiprocessing import connection

from tqdm import tqdm


def follow_parent(lifeline: connection.Connection) -> None:
    """Exit as soon as the parent's end of the pipe closes, as it does even if the parent is killed."""

    def watch() -> None:
        connection.wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which so sudden an exit would leak
    threading.Thread(target=watch, daemon=True).start()
