"""The options that choose a model and say how to load it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import click

import ortolan
from ortolan.cli.report import Report, progress

_LEVELS = {"none": "ORT_DISABLE_ALL", "basic": "ORT_ENABLE_BASIC", "all": "ORT_ENABLE_ALL"}


@dataclass(frozen=True)
class Loader:
    model: Path
    backend: str | None
    precision: str | None
    threads: int
    optimization: str
    plugins: tuple[Path, ...]

    def options(self, runtime: ModuleType = ortolan) -> Any:
        """The `SessionOptions` of Ortolan or of ONNX Runtime."""
        options = runtime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.graph_optimization_level = getattr(
            runtime.GraphOptimizationLevel, _LEVELS[self.optimization]
        )
        for plugin in self.plugins:
            options.register_custom_ops_library(str(plugin.absolute()))
        return options

    def load(
        self, model: Path | None = None, options: ortolan.SessionOptions | None = None
    ) -> ortolan.InferenceSession:
        return ortolan.InferenceSession(
            model or self.model,
            options or self.options(),
            backend=self.backend,
            precision=self.precision,
        )

    def load_with_progress(self) -> ortolan.InferenceSession:
        with progress("Loading"):
            return self.load()


def loader_options(body: Callable[..., Report]) -> Callable[..., Report]:
    """Adds the model and its options to a subcommand, which gets them as `loader`."""

    @click.argument("model", type=click.Path(path_type=Path, readable=False))
    @click.option("--backend", type=click.Choice(ortolan.get_backends()), help="[default: onednn]")
    @click.option("--precision", type=click.Choice(["f32", "bf16"]), help="[default: f32]")
    @click.option(
        "-t", "--threads", type=click.IntRange(0, 256), default=0, help="[default: all cores]"
    )
    @click.option(
        "--optimization", type=click.Choice(list(_LEVELS)), default="all", show_default=True
    )
    @click.option(
        "--plugin",
        "plugins",
        multiple=True,
        type=click.Path(path_type=Path),
        help="A library of custom operators.",
    )
    @functools.wraps(body)
    def command(
        model: Path,
        backend: str | None,
        precision: str | None,
        threads: int,
        optimization: str,
        plugins: tuple[Path, ...],
        **rest: Any,
    ) -> Report:
        return body(
            loader=Loader(model, backend, precision, threads, optimization, plugins), **rest
        )

    return command
