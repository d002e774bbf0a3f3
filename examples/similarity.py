"""Ranks sentences by how near their meaning is to a query, with all-MiniLM-L6-v2.

    tools/python examples/similarity.py "How do I bake bread?" "Knead the dough." "Sell the car."

Outside a checkout it needs `ortolan`, `huggingface_hub` and `tokenizers`.
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ortolan

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUERY = "Which birds fly south for the winter?"
SENTENCES = [
    "The compiler turns source code into machine instructions.",
    "Interest rates rose for the third month in a row.",
    "Each autumn the ortolan migrates from Europe to Africa.",
    "Snow closed the mountain road in January.",
    "A finch cracks seeds with its short, strong beak.",
]


def embed(sentences: list[str]) -> NDArray[np.float32]:
    """Returns a unit vector for each sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(sentences)
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])

    with ortolan.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx")) as session:
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (tokens,) = session.run(None, feeds)

    sums = (tokens * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by similarity to a query.")
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    arguments = parser.parse_args()

    vectors = embed([arguments.query, *arguments.sentences])
    print(arguments.query)
    for score, sentence in sorted(zip(vectors[1:] @ vectors[0], arguments.sentences), reverse=True):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
