"""As a kernel's PYTHONSTARTUP, this adds the stand-in device. It runs among the notebook's names, so it leaves none."""

import os
import sys

sys.path.append(os.path.dirname(os.environ["PYTHONSTARTUP"]))
__import__("stand_in")
del os, sys
