"""``python -m bbb_experiments.cli`` is ``bbb-reproduce``."""

import sys

from bbb_experiments.cli import main

sys.exit(main())
