"""A model's inputs, from files or drawn at random."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from ortolan import InferenceSession, NodeArg, _native, errors
from ortolan._interop import Array
from ortolan.cli.report import Report, shape_text, table

# The size of a free dimension that the user leaves open, by a word in its name.
_USUAL_SIZES = {"batch": 1, "past": 0, "channel": 3, "height": 224, "width": 224}
_OTHER_SIZE = 128

Command = Callable[..., Report]


@dataclass
class Inputs:
    feed: dict[str, Any]
    origins: dict[str, str]
    guessed_sizes: bool

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "dtype": str(array.dtype),
                "shape": list(array.shape),
                "origin": self.origins[name],
            }
            for name, array in self.feed.items()
        ]

    def run(self, session: InferenceSession) -> list[Any]:
        """Adds a hint to the error if made-up inputs may be its cause."""
        try:
            return session.run(None, self.feed)
        except errors.Fail as error:
            if "random" in self.origins.values():
                shapes = ", ".join(
                    f"{name} {shape_text(array.shape)}" for name, array in self.feed.items()
                )
                remedy = "--dim, --shape, --range" if self.guessed_sizes else "--range"
                error.add_note(
                    f"Random inputs may not suit this model ({shapes}). See {remedy} and --input."
                )
            raise


def show_inputs(described: list[dict[str, Any]]) -> None:
    rows = [(i["name"], i["dtype"], shape_text(i["shape"]), i["origin"]) for i in described]
    table("Inputs", ["Name", "Type", "Shape", "From"], rows)


def _read_file(path: Path) -> list[tuple[str, Array]]:
    """The file's tensors, with the names that it gives them."""
    if path.suffix not in (".npy", ".npz", ".pb"):
        raise errors.InvalidArgument(
            f"{path} is not a .npy, .npz or .pb file, or a folder of input_N.pb files"
        )
    try:
        if path.suffix == ".pb":
            import onnx

            tensor = onnx.load_tensor(path)
            return [(tensor.name, onnx.numpy_helper.to_array(tensor, str(path.parent)))]
        loaded = np.load(path)
        return [("", loaded)] if isinstance(loaded, np.ndarray) else list(loaded.items())
    except Exception as error:
        raise errors.InvalidArgument(f"cannot read {path}: {error}") from error


def _read(argument: str) -> Iterator[tuple[str, Array, Path]]:
    name, _, file = (
        ("", "", argument)
        if Path(argument).exists() or "=" not in argument
        else argument.partition("=")
    )
    paths = [Path(file)]
    if paths[0].is_dir():
        paths = sorted(paths[0].glob("input_*.pb"), key=lambda path: (len(path.name), path.name))
        if not paths:
            raise errors.InvalidArgument(f"{file} has no input_N.pb files")
    for path in paths:
        for own_name, array in _read_file(path):
            # numpy.savez numbers the arrays that it is given no names for.
            yield name or re.sub(r"^arr_\d+$", "", own_name), array, path


def _draw(
    arg: NodeArg, shape: Sequence[int], bounds: tuple[float, float] | None, rng: np.random.Generator
) -> Array:
    match = re.fullmatch(r"tensor\((\w+)\)", arg.type)
    if not match:
        raise errors.NotImplemented(
            f'input "{arg.name}" is {arg.type}, which only the Python API can feed'
        )
    dtype = _native.dtype_named(match[1])
    if dtype.hasobject:
        return np.asarray(rng.choice(["one", "two", "three"], shape), object)
    if bounds is None and "mask" in arg.name.lower():
        return np.ones(shape, dtype)
    if "int" in dtype.name or dtype == np.bool_:
        # Integers are often indices, and 0 and 1 fit nearly any table.
        low, high = bounds or (0, 255 if dtype == np.uint8 else 1)
        return np.asarray(rng.integers(int(low), int(high), shape, endpoint=True)).astype(dtype)
    return np.asarray(rng.uniform(*bounds, shape) if bounds else rng.standard_normal(shape)).astype(
        dtype
    )


def _usual_size(axis: int, symbol: str | None) -> int:
    # With no past, "past + new" is as long as what is new.
    name = (symbol or "").lower().rpartition("+")[2]
    sizes = (size for word, size in _USUAL_SIZES.items() if word in name)
    return next(sizes, 1 if axis == 0 else _OTHER_SIZE)


def _check_known(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise errors.InvalidArgument(
                f'the model has no {kind} "{name}"; it has: {", ".join(known) or "none"}'
            )


@dataclass(frozen=True)
class InputRecipe:
    files: tuple[str, ...]
    shapes: dict[str, list[int]]
    sizes: dict[str, int]
    ranges: dict[str, tuple[float, float]]
    seed: int

    def make(self, session: InferenceSession) -> Inputs:
        required = session.get_inputs()
        args = {arg.name: arg for arg in required + session.get_overridable_initializers()}
        symbols = {size for arg in args.values() for size in arg.shape if isinstance(size, str)}
        _check_known("dimension", list(self.sizes), sorted(symbols))
        inputs = self._read_files(required)
        _check_known("input", [*inputs.feed, *self.shapes, *self.ranges], list(args))

        shapes = self.shapes | {name: list(array.shape) for name, array in inputs.feed.items()}
        sizes = {
            symbol: size
            for name, shape in shapes.items()
            for symbol, size in zip(args[name].shape, shape)
            if isinstance(symbol, str)
        } | self.sizes

        def size_of(axis: int, declared: int | str | None) -> int:
            if isinstance(declared, int):
                return declared
            if declared not in sizes:
                inputs.guessed_sizes = True
            usual = _usual_size(axis, declared)
            return usual if declared is None else sizes.setdefault(declared, usual)

        rng = np.random.default_rng(self.seed)
        for arg in required:
            if arg.name in inputs.feed or arg.type.startswith("optional"):
                continue
            shape = (
                shapes[arg.name]
                if arg.name in shapes
                else [size_of(*entry) for entry in enumerate(arg.shape)]
            )
            inputs.feed[arg.name] = _draw(arg, shape, self.ranges.get(arg.name), rng)
            inputs.origins[arg.name] = "random"
        return inputs

    def _read_files(self, required: list[NodeArg]) -> Inputs:
        inputs = Inputs({}, {}, guessed_sizes=False)
        tensors = [tensor for argument in self.files for tensor in _read(argument)]
        named = {name for name, _, _ in tensors}
        unclaimed = (arg.name for arg in required if arg.name not in named)
        for name, array, path in tensors:
            name = name or next(unclaimed, "")
            if not name:
                raise errors.InvalidArgument(f"the model has no input left for {path}")
            if name in inputs.feed:
                raise errors.InvalidArgument(f'input "{name}" is given twice')
            inputs.feed[name], inputs.origins[name] = array, str(path)
        return inputs


def _assignments(
    flag: str, metavar: str, pattern: str, parse: Callable[[str], Any], help: str
) -> Callable[[Command], Command]:
    """A repeatable option whose NAME=VALUE arguments become a dict."""

    def collect(
        context: click.Context, parameter: click.Parameter, values: Sequence[str]
    ) -> dict[str, Any]:
        assigned = {}
        for value in values:
            if not (match := re.fullmatch(f"(.+)=({pattern})", value)):
                raise click.BadParameter(f"{value!r} is not of the form {metavar}")
            assigned[match[1]] = parse(match[2])
        return assigned

    return click.option(flag, multiple=True, metavar=metavar, callback=collect, help=help)


def _parse_range(value: str) -> tuple[float, float]:
    low, high = map(float, value.split(":"))
    if low > high:
        raise click.BadParameter(f"the range {value} is empty")
    return low, high


def input_options(body: Callable[..., Report]) -> Callable[..., Report]:
    """Adds the options for inputs to a subcommand, which gets them as `recipe`."""
    number = r"-?\d+(\.\d+)?"

    @click.option(
        "-i",
        "--input",
        "files",
        multiple=True,
        metavar="[NAME=]FILE",
        help="A .npy, .npz or .pb file, or a folder of input_N.pb files. Other inputs are random.",
    )
    @_assignments(
        "--dim", "SYMBOL=SIZE", r"\d+", int, "The size of a free dimension of random inputs."
    )
    @_assignments(
        "--shape",
        "NAME=AxBxC",
        r"(\d+([x,]\d+)*)?",
        lambda value: [int(size) for size in re.findall(r"\d+", value)],
        "The shape of a random input.",
    )
    @_assignments(
        "--range",
        "NAME=LOW:HIGH",
        f"{number}:{number}",
        _parse_range,
        "The bounds of a random input.",
    )
    @click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the random inputs.")
    @functools.wraps(body)
    def command(files: tuple[str, ...], seed: int, **rest: Any) -> Report:
        recipe = InputRecipe(files, rest.pop("shape"), rest.pop("dim"), rest.pop("range"), seed)
        return body(recipe=recipe, **rest)

    return command
