"""Compiles the C kernel for this processor at first use, and keeps the result in the user's cache."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import warnings
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
# Not -ffast-math: it would hide NaNs, and undo the order of operations that maths.h depends on.
FLAGS = ["-O3", "-shared", "-fPIC", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd"]
X86 = platform.machine().lower() in ("x86_64", "amd64")
NATIVE = ["-march=native", "-mprefer-vector-width=512"] if X86 else ["-mcpu=native"]


@cache
def load(*extra_sources: Path) -> ctypes.CDLL | None:
    """The kernel, linked with any further C files. If that cannot be had, None, and a warning the first time."""
    try:
        return _build([*sorted(HERE.glob("*.c")), *extra_sources])
    except (OSError, subprocess.SubprocessError) as error:
        lines = (getattr(error, "stderr", None) or str(error)).strip().splitlines() or [repr(error)]
        reason = next((line for line in lines if "error" in line), lines[0])
        warnings.warn(
            f"bbb cannot build its fused step ({reason}), and takes the slower plain one. "
            "Install GCC or Clang, or name a compiler in the environment variable CC.",
            stacklevel=2,
        )
        return None


def _build(sources: list[Path]) -> ctypes.CDLL:
    compiler = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    compiler = compiler or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    # The predefined macros name the compiler and this processor's instructions, so machines can share a cache.
    macros = _run([*compiler, *NATIVE, "-dM", "-E", "-x", "c", os.devnull])
    code = [path.read_text() for path in [*sources, *sorted(HERE.glob("*.h"))]]
    digest = hashlib.sha256(repr((compiler, FLAGS, sorted(macros.splitlines()), code)).encode()).hexdigest()[:16]
    library = _cache_folder() / f"kernel-{digest}{'.dll' if os.name == 'nt' else '.so'}"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            built = Path(scratch, library.name)
            command = [*compiler, *FLAGS, *NATIVE, f"-I{HERE}", *map(str, sources), "-o", str(built), "-lm"]
            try:
                # Only GCC on Linux is sure to share torch's OpenMP runtime. A second runtime can abort the process.
                _run(command + ["-fopenmp"] * (platform.system() == "Linux" and "__clang__" not in macros))
            except subprocess.CalledProcessError:
                _run(command)
            built.replace(library)
    return ctypes.CDLL(str(library))


def _cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    folder = Path(home, "bbb", "kernels")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="bbb-"))
    return folder


def _run(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
