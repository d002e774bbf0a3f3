"""`CustomOpSession`, a session with custom-op libraries in one call."""

import copy
import os
from collections.abc import Iterable
from typing import Any

from ortolan._libraries import LibraryPath
from ortolan._source import Model
from ortolan.options import SessionOptions
from ortolan.session import InferenceSession


class CustomOpSession(InferenceSession):
    """An `InferenceSession` with the operators of one custom-op library, or of several.

    with ortolan.CustomOpSession("model.onnx", library="libops.so") as session:
        outputs = session.run(None, {"x": x})
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        *,
        library: LibraryPath | Iterable[LibraryPath],
        **settings: Any,
    ) -> None:
        options = copy.copy(sess_options or SessionOptions())
        for path in [library] if isinstance(library, str | bytes | os.PathLike) else library:
            options.register_custom_ops_library(path)
        super().__init__(path_or_bytes, options, **settings)
