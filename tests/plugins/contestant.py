"""One way to run a model, as plain data for a benchmark worker."""

import dataclasses
import importlib

from tests.benchmark.runtimes import Runtime
from tests.benchmark.workloads import Task
from tests.models.catalog.model import Feeds


@dataclasses.dataclass
class Contestant:
    # "ortolan" or "onnxruntime"
    host: str
    model: str | bytes
    feeds: Feeds
    library: str | None = None
    on_provider: bool = False

    def start(self, runtime: Runtime) -> Task:
        module = importlib.import_module(runtime.name)
        if self.on_provider:
            provider = importlib.import_module("tests.plugins.provider")
            options = provider.provider_options(threads=str(runtime.threads))
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        else:
            options = module.SessionOptions()
            options.intra_op_num_threads = runtime.threads
        if self.library:
            options.register_custom_ops_library(self.library)
        run, feeds = module.InferenceSession(self.model, options).run, self.feeds
        return lambda: run(None, feeds)
