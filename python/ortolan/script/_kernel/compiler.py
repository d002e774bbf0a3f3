"""Compiles generated source with the system's compiler, and caches libraries by their content."""

import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

_NATIVE = Path(__file__).parent.parent / "native"
_ENTRY_POINTS = _NATIVE / "libentry_points.a"

# In the order of InstructionSet in native/signature.h.
VARIANTS = {
    "baseline": "-march=x86-64",
    "avx2": "-march=x86-64 -mavx2 -mfma",
    "avx512": "-march=x86-64 -mfma -mavx512f -mavx512vl -mavx512bw -mavx512dq"
    " -mprefer-vector-width=512",
}
# Integers wrap, and floats are rounded after each operation that the source has. The last two keep
# GCC's loads in the order of their addresses, which the processor's prefetcher follows best.
_COMPILE = (
    "-std=c++17 -O3 -fPIC -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math"
    " -fno-exceptions -fno-rtti -fvisibility=hidden -falign-loops=32 -w"
    " -fno-schedule-insns2 -fno-tree-ter"
)
_LINK = "-shared -Wl,--as-needed,--gc-sections,-z,nodelete -pthread"
_DIGEST_BYTES = hashlib.sha256().digest_size


class CompileError(RuntimeError):
    """There is no C++ compiler, or it failed."""


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ortolan"
    return Path(os.environ.get("ORTOLAN_CACHE") or default).absolute() / "kernels"


def cached_library(source: str, variants: Sequence[str]) -> Path:
    """The library for some instruction sets. It needs no compiler if it is cached."""
    recipe = repr((source, _COMPILE, _LINK, [VARIANTS[variant] for variant in variants]))
    key = hashlib.sha256(_support_digest() + recipe.encode()).hexdigest()[:32]
    path = cache_folder() / f"{key}.so"
    if _is_intact(path):
        return path
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            library = _build(source, variants, Path(folder))
            # The loader ignores trailing bytes, and would crash on a truncated file.
            content = library.read_bytes()
            library.write_bytes(content + hashlib.sha256(content).digest())
            library.replace(path)
    except OSError as error:
        raise CompileError(
            f"cannot build kernels in {path.parent} (ORTOLAN_CACHE moves it): {error}"
        ) from error
    return path


@functools.cache
def _support_digest() -> bytes:
    files = [*sorted(_NATIVE.glob("kernel_*.h")), _ENTRY_POINTS]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _is_intact(path: Path) -> bool:
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]


def _compiler() -> list[str]:
    chosen = os.environ.get("CXX", "").strip()
    for candidate in [chosen] if chosen else ["c++", "g++", "clang++"]:
        program, *arguments = shlex.split(candidate)
        if found := shutil.which(program):
            return [os.path.abspath(found), *arguments]
    missing = f"CXX names {chosen}, which was not found" if chosen else "none is on PATH"
    raise CompileError(
        f"kernels need a C++ compiler, and {missing}. Install g++ or clang++, or set CXX."
    )


def _build(source: str, variants: Sequence[str], folder: Path) -> Path:
    compiler = _compiler()

    def run(flags: str, *arguments: str | Path) -> None:
        command = [*compiler, *flags.split(), *map(str, arguments)]
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace"
        )
        if result.returncode != 0:
            raise CompileError(f"the C++ compiler failed: {shlex.join(command)}\n{result.stderr}")

    (folder / "kernels.cc").write_text(source)
    for variant in variants:
        flags = f"{_COMPILE} {VARIANTS[variant]} -DORTOLAN_VARIANT=ortolan_{variant}"
        run(flags, "-I", _NATIVE.absolute(), "-c", "kernels.cc", "-o", f"{variant}.o")
    objects = [f"{variant}.o" for variant in variants]
    run(f"{_LINK} -Wl,-u,RegisterCustomOps -o kernels.so", *objects, _ENTRY_POINTS.absolute())
    return folder / "kernels.so"
