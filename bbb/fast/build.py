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
SUFFIX = ".dll" if os.name == "nt" else ".so"


@cache
def load(*extra_sources: Path) -> ctypes.CDLL | None:
    """The kernel, linked with any further C files. If that cannot be had, None, and a warning the first time."""
    compiler = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    compiler = compiler or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    try:
        return _build(compiler, [*sorted(HERE.glob("*.c")), *extra_sources])
    except (OSError, subprocess.SubprocessError) as error:
        lines = (getattr(error, "stderr", None) or str(error)).strip().splitlines() or [repr(error)]
        reason = next((line for line in lines if "error" in line), lines[0])
        cure = "Install Clang or GCC, or name a compiler in the environment variable CC."
        if isinstance(error, OSError) and shutil.which(compiler[0]):
            cure = "Set XDG_CACHE_HOME to a folder that may be written to and run from."
        warnings.warn(
            f"bbb cannot build its fused step ({reason}), and takes the slower plain one. {cure}", stacklevel=2
        )
        return None


def flags(macros: str) -> list[str]:
    """For the compiler that predefines these macros. MinGW's GCC misaligns AVX vectors on the stack (GCC bug 54412)."""
    return FLAGS if "__MINGW32__" in macros and "__clang__" not in macros else FLAGS + NATIVE


def _build(compiler: list[str], sources: list[Path]) -> ctypes.CDLL:
    # The predefined macros name the compiler and this processor's instructions, so machines can share a cache.
    macros = _run([*compiler, *NATIVE, "-dM", "-E", "-x", "c", os.devnull])
    code = [path.read_text(encoding="utf-8") for path in [*sources, *sorted(HERE.glob("*.h"))]]
    name = "kernel-" + _digest(repr((compiler, flags(macros), sorted(macros.splitlines()), code)).encode())
    command = [*compiler, *flags(macros), f"-I{HERE}", *map(str, sources), "-lm"]
    # Only GCC on Linux is sure to share torch's OpenMP runtime. A second runtime can abort the process.
    openmp = platform.system() == "Linux" and "__clang__" not in macros
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    try:
        return _load_from(Path(home, "bbb", "kernels"), name, command, openmp)
    except OSError:  # the cache may not be written to, or not be run from
        with tempfile.TemporaryDirectory(prefix="bbb-", ignore_cleanup_errors=True) as elsewhere:
            return _load_from(Path(elsewhere), name, command, openmp)


def _load_from(folder: Path, name: str, command: list[str], openmp: bool) -> ctypes.CDLL:
    """A library's name ends in its checksum, because to load a damaged one kills the process."""
    sound = (path for path in folder.glob(f"{name}-*{SUFFIX}") if path.stem.endswith(_digest(path.read_bytes())))
    if (library := next(sound, None)) is None:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            built = Path(scratch, name + SUFFIX)
            try:
                _run([*command, "-o", str(built), *["-fopenmp"] * openmp])
            except subprocess.CalledProcessError:
                _run([*command, "-o", str(built)])
            library = built.replace(folder / f"{name}-{_digest(built.read_bytes())}{SUFFIX}")
    return ctypes.CDLL(str(library))


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def _run(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
