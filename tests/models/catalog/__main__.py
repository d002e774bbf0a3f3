"""Prepares the named models, or all of them, and prints their paths and input cases."""

import sys

from tests.models.catalog import MODELS

for name in sys.argv[1:] or MODELS:
    if name not in MODELS:
        sys.exit(f"There is no model {name!r}. There are: {', '.join(MODELS)}")
    print(name, MODELS[name].path(), *MODELS[name].cases, flush=True)
