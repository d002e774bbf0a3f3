"""Threads, signals, forks and the process's resources."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import ortolan
from python.tests import models
from python.tests.processes import run_python


def test_many_threads_on_one_session():
    session = ortolan.InferenceSession(models.dense(256))
    inputs = [
        np.random.default_rng(rows).standard_normal((rows, 256), np.float32)
        for rows in range(1, 200, 7)
    ]
    expected = [ortolan.InferenceSession(models.dense(256)).run(None, {"x": x})[0] for x in inputs]

    def work(seed):
        for index in np.random.default_rng(seed).integers(len(inputs), size=60):
            np.testing.assert_array_equal(
                session.run(None, {"x": inputs[index]})[0], expected[index]
            )
            with pytest.raises(ortolan.InvalidArgument):
                session.run(None, {"x": inputs[index][0]})

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(12)))


def test_another_thread_runs_and_can_terminate_and_close():
    session, options = ortolan.InferenceSession(models.counter()), ortolan.RunOptions()

    def stop():
        session.close()
        options.terminate = True

    threading.Timer(0.3, stop).start()
    with pytest.raises(ortolan.Fail, match="terminate"):
        session.run(None, models.FOREVER, options)


def test_ctrl_c_stops_a_run():
    run_python("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = ortolan.InferenceSession(models.counter())
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            session.run(None, models.FOREVER)
        except KeyboardInterrupt:
            assert session.run(None, {"trips": 3, "x": [0]})[0] == 3
        else:
            raise AssertionError
    """)


def test_exit_while_daemon_threads_run():
    run_python("""
        session = ortolan.InferenceSession(models.dense())
        def serve():
            while True:
                session.run(None, {"x": np.ones((300, 64), np.float32)})
        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.2)
    """)


def test_the_file_may_change_under_a_session(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(models.dense(256), path, save_as_external_data=True, location="w.bin")
    session = ortolan.InferenceSession(path)
    for file in tmp_path.iterdir():
        os.truncate(file, 0)
    x = np.ones((3, 256), np.float32)
    np.testing.assert_allclose(
        session.run(None, {"x": x})[0], np.tanh(x @ models.weights(256)), atol=1e-5
    )


def test_idle_workers_sleep_and_sessions_share_them():
    run_python("""
        from pathlib import Path
        before = set(os.listdir("/proc/self/task"))
        options = ortolan.SessionOptions(intra_op_num_threads=3)
        sessions = [ortolan.InferenceSession(models.dense(256), options) for _ in range(3)]
        for session in sessions:
            session.run(None, {"x": np.ones((512, 256), np.float32)})
        workers = set(os.listdir("/proc/self/task")) - before
        assert len(workers) == 2, workers

        def activity():
            files = [Path(f"/proc/self/task/{worker}/status") for worker in workers]
            lines = [line for file in files for line in file.read_text().splitlines()]
            return [line for line in lines if "State" in line or "ctxt" in line]

        time.sleep(0.5)
        asleep = activity()
        time.sleep(0.2)
        assert activity() == asleep and "running" not in str(asleep), asleep
    """)


@pytest.mark.parametrize(
    ("variable", "option", "expected"), [(None, 0, 1), ("3", 0, 3), ("3", 2, 2)]
)
def test_thread_count_under_a_cpu_mask(variable, option, expected):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_INTRA_OP_NUM_THREADS"}
    code = f"""
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        options = ortolan.SessionOptions(intra_op_num_threads={option})
        print(ortolan.InferenceSession(models.dense(), options).threads)
    """
    extra = {"ORT_INTRA_OP_NUM_THREADS": variable} if variable else {}
    assert int(run_python(code, env=environment | extra)) == expected


def test_a_forked_child_runs_on_all_threads_and_frees_the_session():
    run_python("""
        import queue
        options = ortolan.SessionOptions(intra_op_num_threads=2)
        session = ortolan.InferenceSession(models.dense(256), options)
        feed = {"x": np.ones((512, 256), np.float32)}
        def run_async():
            results = queue.Queue()
            session.run_async(None, feed, lambda outputs, *_: results.put(outputs[0]), None)
            return results.get(timeout=30)
        expected = run_async()
        if os.fork() == 0:
            assert (session.run(None, feed)[0] == expected).all()
            assert len(os.listdir("/proc/self/task")) == 2
            assert (run_async() == expected).all()
            session.close()
            sys.exit(0)
        assert os.wait()[1] == 0
        assert (session.run(None, feed)[0] == expected).all()
    """)


@pytest.mark.parametrize(
    "body", ["y = MatMul(x, w)", "y = Conv<group = 2>(x, w)", "y = RandomNormalLike(x)"]
)
def test_forking_while_other_threads_run(body):
    run_python(f"""
        import signal
        text = "g (float[N,8,8,8] x) => (float[] y) {{ {body} }}"
        w = np.ones((8, 4, 3, 3) if "Conv" in text else (8, 8), np.float32)
        session = ortolan.InferenceSession(models.parse(text, w=w))
        x = np.ones((400, 8, 8, 8), np.float32)
        (expected,) = session.run(None, dict(x=x))
        def serve(rows):
            while True:
                rows = rows % 300 + 1
                session.run(None, dict(x=x[:rows]))
        for rows in (0, 100, 200):
            threading.Thread(target=serve, args=(rows,), daemon=True).start()
        for rows in range(301, 331):
            if os.fork() == 0:
                signal.alarm(30)
                (y,) = session.run(None, dict(x=x[:rows]))
                os._exit(0 if "Random" in text or (y == expected[:rows]).all() else 1)
            assert os.wait()[1] == 0, rows
    """)


def test_memory_levels_off_and_comes_back_down():
    run_python("""
        def megabytes():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
        session = ortolan.InferenceSession(models.parse(
            "g (float[N,M] x) => (float[N,M] y)"
            "{ t = Transpose(x)  s = Softmax(t)  y = Transpose(s) }"
        ))
        def run(rows, columns):
            session.run(None, {"x": np.ones((rows, columns), np.float32)})
        def sweep(rows):
            for shape in np.ndindex(50, 60):
                run(rows + shape[0], 1 + shape[1])
            return megabytes()
        settled = sweep(1)
        assert sweep(51) < settled + 10
        run(5000, 5000)
        assert sweep(1) < settled + 30
    """)


def test_denormals_as_zero_reaches_every_worker_and_spares_the_caller():
    model = models.parse("g (float[N] x, float k) => (float[N] y) { y = Mul(x, k) }")
    feed = {"x": np.full(1 << 21, 1e-40, np.float32), "k": 1e10}
    options = ortolan.SessionOptions(intra_op_num_threads=2)
    exact = ortolan.InferenceSession(model, options)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    assert not ortolan.InferenceSession(model, options).run(None, feed)[0].any()
    assert feed["x"][0] * np.float32(1e10) > 0
    assert exact.run(None, feed)[0].all()
