import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def empty_kernel_cache(tmp_path_factory):
    os.environ["ORTOLAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
