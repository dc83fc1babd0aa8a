import subprocess
import sys

NEW_PACKAGES = """
import sys, torch, tqdm
packages = lambda: {name.partition(".")[0] for name in sys.modules}
before = packages()
import bbb
print(*sorted(packages() - before - sys.stdlib_module_names))
"""


def test_importing_bbb_needs_nothing_beyond_torch_and_tqdm():
    result = subprocess.run([sys.executable, "-c", NEW_PACKAGES], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["bbb"]
