"""Serves a model on this machine from forked workers, which share one copy of its weights.

    tools/python examples/prefork_server.py model.onnx '{"x": [[1, 2]]}' --port 8000
    curl -d '{"x": [[3, 4]]}' http://127.0.0.1:8000

Gunicorn's --preload, and uWSGI by default, fork in the same way.
"""

import argparse
import json
import multiprocessing
import os
import signal
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import ortolan


def make_handler(session: ortolan.InferenceSession) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                feed = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outputs = [output.tolist() for output in session.run(None, feed)]
                self.reply(HTTPStatus.OK, {"outputs": outputs, "worker": os.getpid()})
            except (ortolan.Fail, ValueError, TypeError) as error:
                self.reply(HTTPStatus.BAD_REQUEST, {"error": str(error)})

        def reply(self, status: HTTPStatus, body: object) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    return Handler


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves a model from forked workers.")
    parser.add_argument("model")
    parser.add_argument("sample", type=json.loads, help="typical inputs, as JSON")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    session = ortolan.InferenceSession(
        arguments.model, ortolan.SessionOptions(intra_op_num_threads=1)
    )
    # The first run may repack weights. Done before the fork, it is done once and shared.
    session.run(None, arguments.sample)

    server = HTTPServer(("127.0.0.1", arguments.port), make_handler(session))
    fork = multiprocessing.get_context("fork")
    workers = [
        fork.Process(target=server.serve_forever, daemon=True) for _ in range(arguments.workers)
    ]
    for worker in workers:
        worker.start()
    # An orderly exit takes the workers along.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(f"Serving on http://127.0.0.1:{server.server_port}", flush=True)
    signal.pause()


if __name__ == "__main__":
    main()
