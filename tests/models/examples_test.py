"""The examples that need a real model."""

import subprocess
import sys
from pathlib import Path

from tests.models.catalog import MODELS

ROOT = Path(__file__).resolve().parents[2]


def test_similarity_ranks_by_meaning():
    sentences = ["Sell the car.", "Knead the dough, then put it in the oven.", "I like sandwiches."]
    command = [sys.executable, ROOT / "examples/similarity.py", "How do I bake bread?", *sentences]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert [line.split(maxsplit=1)[1] for line in lines[1:]] == [sentences[n] for n in (1, 2, 0)]


def test_quickstart_takes_a_path_from_the_callers_folder():
    model = MODELS["minilm"].path()
    command = [ROOT / "tools/bazel", "run", "//examples:quickstart", "--", model.name]
    output = subprocess.check_output(command, cwd=model.parent, text=True)
    assert "Output last_hidden_state: tensor(float) [1,16,384]" in output
