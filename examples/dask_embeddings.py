"""Embeds each line of some text files on Dask, with one session for each worker.

    tools/python examples/dask_embeddings.py embeddings.npy docs/*.md

Outside a checkout it needs `ortolan`, `distributed`, `huggingface_hub` and `tokenizers`.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster, Worker, WorkerPlugin, get_worker
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ortolan

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
BATCH = 16


class Embedder(WorkerPlugin):  # type: ignore[misc]
    """Dask calls `setup` once on each worker, those that join later included."""

    name = "embedder"

    def setup(self, worker: Worker) -> None:
        # Dask keeps each core busy with a batch, and its threads share the session.
        options = ortolan.SessionOptions(intra_op_num_threads=1)
        self.session = ortolan.InferenceSession(
            hf_hub_download(REPOSITORY, "onnx/model.onnx"), options
        )
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)


def embed_batch(texts: list[str]) -> NDArray[np.float32]:
    embedder = get_worker().plugins[Embedder.name]
    encodings = embedder.tokenizer.encode_batch(texts)
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (tokens,) = embedder.session.run(None, feed)
    sums = (tokens * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def embed(client: Client, texts: Sequence[str]) -> NDArray[np.float32]:
    """Returns a unit vector for each text."""
    client.register_plugin(Embedder())
    # Texts of like length waste the least on padding.
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    batches = [
        [texts[index] for index in order[start : start + BATCH]]
        for start in range(0, len(order), BATCH)
    ]
    vectors: NDArray[np.float32] = np.concatenate(client.gather(client.map(embed_batch, batches)))
    return vectors[np.argsort(order)]


def local_cluster(workers: int) -> LocalCluster:
    """A cluster that only this machine can reach."""
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Embeds each line of some text files on Dask.")
    parser.add_argument("output", type=Path, help="the .npy file to write")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    texts = [
        line for file in arguments.files for line in file.read_text().splitlines() if line.strip()
    ]
    if not texts:
        parser.error("the files hold no text")
    with local_cluster(arguments.workers) as cluster, Client(cluster) as client:
        np.save(arguments.output, embed(client, texts))
    print(f"Embedded {len(texts)} lines into {arguments.output}")


if __name__ == "__main__":
    main()
