"""Makes a folder of shared libraries self-contained and relocatable.

The libraries that they need are copied in, and every file and symbol gets a private name. So they
neither bind to nor displace a protobuf, Abseil or libstdc++ that the host process has loaded.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

# Taken from the system. libgcc_s is the unwinder, and a process must have only one.
_SYSTEM = re.compile(r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so")
# Packages whose headers are compiled into Ortolan's own libraries.
_HEADER_PACKAGES = ("dlpack", "nlohmann_json", "onnxruntime-cpp", "pybind11")
_SYMBOL_PREFIX = "ortolan."


def _output(*command: str | Path) -> str:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("LD_")}
    return subprocess.check_output(command, text=True, env=environment)


def _is_shared_library(path: Path) -> bool:
    with path.open("rb") as file:
        return ".so" in path.suffixes and file.read(4) == b"\x7fELF"


def _dependencies(library: Path) -> dict[str, Path]:
    """Returns, by soname, all that the library loads besides the system's libraries."""
    found = {}
    for name, path in re.findall(r"(\S+) => (.+?)(?: \(0x\w+\))?$", _output("ldd", library), re.M):
        if path == "not found":
            raise FileNotFoundError(f"{library} needs {name}, which is missing")
        if not _SYSTEM.search(name):
            found[name] = Path(path).resolve()
    return found


def _private_name(soname: str, path: Path) -> str:
    stem, _, version = soname.partition(".so")
    return f"{stem}-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.so{version}"


def _private_symbols(libraries: Iterable[Path], toolchain: Path) -> set[str]:
    """Returns the symbols to rename: all that the libraries define, but Ortolan's entry points."""
    symbols = set()
    for library in libraries:
        ours = not library.is_relative_to(toolchain)
        listing = _output(toolchain / "bin/llvm-nm", "--dynamic", "--defined-only", library)
        for kind, name in re.findall(r"^\w+ (\S) ([^@\s]+)", listing, re.M):
            if kind != "A" and (name.startswith("_Z") or not ours):
                symbols.add(name)
    return symbols


def _copy_licenses(libraries: Iterable[Path], toolchain: Path, destination: Path) -> None:
    bundled = {str(p.relative_to(toolchain)) for p in libraries if p.is_relative_to(toolchain)}
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name in _HEADER_PACKAGES or bundled.intersection(package["files"]):
            folder = "libstdc++" if name == "libstdcxx" else record.stem
            source = toolchain / "share/licenses" / folder
            # ONNX Runtime lists its own dependencies there, and only its headers are used.
            shutil.copytree(source, destination / name, ignore=shutil.ignore_patterns("build-ci"))


def bundle(files: Mapping[Path, Path], libraries: Path, licenses: Path, toolchain: Path) -> None:
    """Copies `files`, a map from destination to source, with all that they need.

    Args:
        files: Files of any kind. The shared libraries among them keep their names.
        libraries: The folder for the libraries that those need.
        licenses: The folder for their licences.
        toolchain: The conda environment that they were built in.
    """
    toolchain = toolchain.resolve()
    binaries = {}
    for destination, source in files.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)
        if _is_shared_library(destination):
            binaries[destination] = source.resolve()

    needed = {name: path for b in binaries.values() for name, path in _dependencies(b).items()}
    names = {soname: _private_name(soname, path) for soname, path in needed.items()}
    libraries.mkdir(parents=True, exist_ok=True)
    for soname, path in needed.items():
        binaries[shutil.copyfile(path, libraries / names[soname])] = path

    patchelf = toolchain / "bin/patchelf"
    replacements = [word for pair in names.items() for word in ("--replace-needed", *pair)]
    with tempfile.NamedTemporaryFile("w") as renames:
        for symbol in sorted(_private_symbols(binaries.values(), toolchain)):
            print(symbol, _SYMBOL_PREFIX + symbol, file=renames)
        renames.flush()
        for binary in binaries:
            # An RPATH, unlike a RUNPATH, is searched before LD_LIBRARY_PATH.
            rpath = f"$ORIGIN/{os.path.relpath(libraries, binary.parent)}"
            own_name = ["--set-soname", binary.name] if binary.name in names.values() else []
            _output(patchelf, "--rename-dynamic-symbols", renames.name, binary)
            _output(patchelf, *replacements, *own_name, binary)
            _output(patchelf, "--force-rpath", "--set-rpath", rpath, binary)
            binary.chmod(0o755)
    _copy_licenses(needed.values(), toolchain, licenses)
