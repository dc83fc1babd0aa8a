"""Python runs this as each process that a test starts begins: conftest.py puts its folder on the path.

Torch and its like make a million objects that never become garbage. Collecting less often, and not at all on the way out,
saves such a process about two seconds.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
