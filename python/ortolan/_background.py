"""The threads behind `InferenceSession.run_async`."""

import functools
import os
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


@functools.cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="ortolan")


# A child has none of its parent's threads.
os.register_at_fork(after_in_child=_executor.cache_clear)


def submit(job: Callable[[], None]) -> None:
    """Runs `job` on another thread, and prints whatever it raises."""

    def report() -> None:
        try:
            job()
        except Exception:
            traceback.print_exc()

    _executor().submit(report)
