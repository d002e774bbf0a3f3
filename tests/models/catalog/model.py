"""A catalogue entry, and the cache that holds its files."""

import dataclasses
import functools
import importlib.metadata
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]
Cases = Mapping[str, Callable[[], Feeds]]


@functools.cache
def cache_folder() -> Path:
    tool = Path(__file__).resolve().parents[3] / "tools/environment"
    return Path(subprocess.check_output([tool, "cache"], text=True).strip()) / "models"


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """Returns the cache's folder `name`, which `fill` populates once however many processes ask."""
    folder = cache_folder() / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{folder}.lock"):
            if not folder.exists():
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def hub_file(repository: str, name: str) -> Path:
    """Returns a file of the Hugging Face hub, with no request if it is in the hub's cache."""
    import huggingface_hub

    local = huggingface_hub.try_to_load_from_cache(repository, name)
    if isinstance(local, str):
        return Path(local)
    return Path(huggingface_hub.hf_hub_download(repository, name))


def package_file(package: str, name: str) -> Path:
    """Returns a file of an installed package, without importing it."""
    return Path(str(importlib.metadata.distribution(package).locate_file(name)))


@dataclasses.dataclass(frozen=True)
class Model:
    name: str
    # The inputs at each of several shapes. They are the same on every call.
    cases: Cases
    # Either finds a published file, or writes the model to the path that it is given.
    find: Callable[[], Path] | None = None
    export: Callable[[Path], object] | None = None
    # False if the weights are random.
    trained: bool = True
    # The largest difference from ONNX Runtime, as a share of each output's largest value.
    tolerance: float = 1e-4
    # Raise it when `export` changes, so that cached files are made again.
    revision: int = 1

    def path(self) -> Path:
        if self.find:
            return self.find()
        export = self.export
        assert export
        name = f"{self.name}-{self.revision}"
        return cached(name, lambda folder: export(folder / "model.onnx")) / "model.onnx"

    def inputs(self, case: str) -> Feeds:
        return {name: np.asarray(value, order="C") for name, value in self.cases[case]().items()}


def sized(make: Callable[..., Feeds], *shapes: str) -> Cases:
    """Returns a case for each shape such as "8x256", whose numbers are the arguments of `make`."""
    return {shape: functools.partial(make, *map(int, shape.split("x"))) for shape in shapes}


def noise(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
