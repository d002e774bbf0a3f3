"""The library in the Python package, and the manual's table of its slots."""

import ctypes
import os
from pathlib import Path

import ortolan
from abi.api import slot_table


def test_library_path_names_the_drop_in_library():
    library = ctypes.CDLL(ortolan.library_path())
    library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_char_p) * 2)
    get_version_string = library.OrtGetApiBase().contents[1]
    assert get_version_string().decode() == ortolan.get_version_string()


def test_the_manual_lists_the_slots_as_they_are():
    table = slot_table.markdown(slot_table.slots(Path(os.environ["ORT_HEADER"])))
    assert Path("docs/c-api.md").read_text().split(slot_table.MARKER)[1] == table
