import subprocess
import sys

import numpy as np
import psutil
from distributed import Client

from examples import dask_embeddings, similarity
from tests.models.catalog import samples

TEXTS = [samples.prose(20 + 37 * index % 200, 100 * index).strip() for index in range(70)]


def test_each_worker_has_one_session():
    with dask_embeddings.local_cluster(2) as cluster, Client(cluster) as client:
        vectors = dask_embeddings.embed(client, TEXTS)
        sessions = client.run(lambda dask_worker: id(dask_worker.plugins["embedder"].session))
        assert len(sessions) == 2
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {
            "127.0.0.1"
        }
    np.testing.assert_allclose(vectors, similarity.embed(TEXTS), atol=1e-5)


def test_as_a_program(tmp_path):
    (tmp_path / "texts.txt").write_text("\n\n".join(TEXTS[:5]))
    subprocess.run(
        [sys.executable, dask_embeddings.__file__, "out.npy", "texts.txt", "--workers=1"],
        cwd=tmp_path,
        check=True,
    )
    np.testing.assert_allclose(
        np.load(tmp_path / "out.npy"), similarity.embed(TEXTS[:5]), atol=1e-5
    )
