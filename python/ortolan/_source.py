"""Where a session's model came from, kept so that the session can be pickled."""

import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ortolan import _native, errors


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | bytearray | memoryview | ModelProto


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass
class ModelSource:
    """A file, bytes, or the bytes that a file held on the machine that pickled it."""

    path: str | None = None
    stamp: tuple[int, int] | None = None
    content: bytes | None = None

    @staticmethod
    def of(model: Model) -> "ModelSource":
        if isinstance(model, str | os.PathLike):
            name = os.fsdecode(model)
            if not name or "\0" in name:
                raise errors.NoSuchFile(f"{name!r} is not the name of a file")
            path = str(Path(name).absolute())
            return ModelSource(path, _stamp(path))
        if isinstance(model, bytes | bytearray | memoryview):
            return ModelSource(content=bytes(model))
        if isinstance(model, ModelProto):
            return ModelSource(content=model.SerializeToString())
        raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")

    def load(
        self, options: _native.SessionOptions, save: _native.SaveRequest | None
    ) -> _native.Session:
        if self.content is None:
            assert self.path is not None
            return _native.load_file(os.fsencode(self.path), options, save)
        if self.path is not None:
            options.set_external_data_folder(os.fsencode(os.path.dirname(self.path)))
        return _native.load_bytes(self.content, options, save)

    def __getstate__(self) -> dict[str, Any]:
        if self.content is not None:
            return vars(self)
        assert self.path is not None
        if _stamp(self.path) != self.stamp:
            raise pickle.PicklingError(f"{self.path} has changed since the session loaded it")
        return vars(self) | {"content": Path(self.path).read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.path is not None and _stamp(self.path) == self.stamp:
            self.content = None
