"""Has Bazel build the package for the Python that runs pip, and hands it to hatchling."""

import os
import runpy
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The toolchain has headers for this one, and a build with those is shared with the tests.
_TOOLCHAIN_ABI = "cpython-311-x86_64-linux-gnu"


def _build(root: Path, output_base: Path) -> Path:
    """Returns the folder of the built package."""
    # pip's isolation of this process must not reach conda, which may be a Python program.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    if sysconfig.get_config_var("SOABI") != _TOOLCHAIN_ABI:
        include = Path(sysconfig.get_path("include"))
        if not (include / "Python.h").exists():
            sys.exit(f"{include} has no Python.h. Install this Python's headers (python3-dev).")
        environment["ORTOLAN_PYTHON_INCLUDE"] = str(include)

    # An output base of its own leaves a developer's build alone, and --batch leaves no server.
    startup = ["--batch", f"--output_base={output_base}"]
    build = ["build", "--experimental_convenience_symlinks=ignore", "//tools:package"]
    subprocess.run([root / "tools/bazel", *startup, *build], cwd=root, env=environment, check=True)
    runfiles = output_base / "execroot/ortolan/bazel-out/k8-opt/bin/tools/package.runfiles"
    return runfiles / "ortolan/python/ortolan"


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("There is no editable install. tools/python runs the package in the checkout.")
        root = Path(self.root)
        self._work = tempfile.TemporaryDirectory(prefix="ortolan-wheel-")
        staged, licenses = Path(self._work.name, "ortolan"), Path(self._work.name, "licenses")
        package = _build(root, Path(self._work.name, "bazel"))

        toolchain = subprocess.check_output([root / "tools/environment", "toolchain"], text=True)
        runpy.run_path(str(root / "tools/packaging/bundle.py"))["bundle"](
            {staged / p.relative_to(package): p for p in package.rglob("*") if p.is_file()},
            staged / "_libs",
            licenses,
            Path(toolchain.strip()),
        )
        build_data["force_include"][str(staged)] = "ortolan"
        build_data["extra_metadata"][str(licenses)] = "licenses"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._work.cleanup()
