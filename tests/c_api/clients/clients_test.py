"""Unmodified clients of ONNX Runtime run on the archive, unpacked outside the checkout.

Each client takes MiniLM's path and token ids, and prints the output as JSON, then its memory map.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.models.catalog import MODELS
from tests.models.catalog.model import cached

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
GO_MODULE = "github.com/yalue/onnxruntime_go"
# The Go module's tests of other devices and of LoRA adapters. It has none of training.
GO_LEFT_OUT = {
    "TestCoreMLSession",
    "TestCoreMLV2Session",
    "TestCUDASession",
    "TestDirectMLSession",
    "TestLoraAdapter",
    "TestLoraAdapterOnCUDADevice",
    "TestLoraAdapterWithNilAllocator",
    "TestOpenVINOSession",
    "TestTensorRTSession",
}


def run(*command, cwd=ROOT, check=True, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, text=True, capture_output=True)
    assert not check or result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result


def environment(name):
    return Path(run("tools/environment", name).stdout.strip())


def tool_path():
    return f"{os.environ['PATH']}:{environment('clients')}/bin"


def tool(*command, **options):
    """Runs a compiler or a package manager. The user's own come first, set up as they are."""
    return run(
        "nice",
        *command,
        PATH=tool_path(),
        CGO_ENABLED=1,
        CC="cc",
        CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER="cc",
        **options,
    )


def built(language, *command):
    """A copy of the client's folder in which `command` has run, once for these sources."""
    files = sorted(path for path in (HERE / language).rglob("*") if path.is_file())
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]

    def fill(folder):
        shutil.copytree(HERE / language, folder, dirs_exist_ok=True)
        tool(*command, cwd=folder)

    return cached(f"client-{language}-{digest}", fill)


def maven_jar(artifact, version):
    def fill(folder):
        coordinates = f"-Dartifact=com.microsoft.onnxruntime:{artifact}:{version}"
        tool("mvn", "-q", "dependency:copy", coordinates, "-DoutputDirectory=.", cwd=folder)

    return cached(f"jar-{artifact}-{version}", fill) / f"{artifact}-{version}.jar"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    run("tools/bazel", "build", "//abi/api:ortolan-c-api")
    folder = tmp_path_factory.mktemp("archive")
    shutil.unpack_archive(ROOT / "bazel-bin/abi/api/ortolan-c-api.tar.gz", folder)
    (path,) = folder.rglob("libonnxruntime.so.1")
    return path


@pytest.fixture(scope="module")
def check_client(library):
    model = MODELS["minilm"]
    feeds = model.inputs("1x16")
    (expected,) = onnxruntime.InferenceSession(model.path()).run(None, feeds)

    def check(*command, **variables):
        result = run(*command, model.path(), *map(str, feeds["input_ids"][0]), **variables)
        assert result.stderr == ""
        output, maps = result.stdout.split("\n", 1)
        assert set(re.findall(r"/\S*/libonnxruntime\.so\S*", maps)) == {str(library)}
        actual = np.reshape(json.loads(output), expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * abs(expected).max())
        return maps

    return check


@pytest.fixture(scope="module")
def node_client():
    return built("node", "npm", "install", "--ignore-scripts")


@pytest.fixture(scope="module")
def official_library(node_client):
    (path,) = node_client.glob("node_modules/onnxruntime-node/bin/*/linux/x64/libonnxruntime.so.1")
    return path


@pytest.fixture(scope="module")
def go_client():
    return built("go", "sh", "-c", f"go build && go test -c -o suite {GO_MODULE}")


def test_rust(check_client, library):
    client = built("rust", "cargo", "build") / "target/debug/client"
    check_client(client, ORT_DYLIB_PATH=library)


def test_rust_custom_operator(library, official_library, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20, "rust": 1]>
        g (float[n] x) => (float[n] y) { a = rust.Scale <factor = 3.0> (x)  y = Neg(a) }""")
    onnx.save(model, tmp_path / "model.onnx")
    client = built("rust", "cargo", "build") / "target/debug/custom_op"
    for runtime in library, official_library:
        lines = run(client, tmp_path / "model.onnx", ORT_DYLIB_PATH=runtime).stdout.splitlines()
        assert ("Ortolan" in lines[0]) == (runtime == library)
        assert json.loads(lines[1]) == [-3, 6, -1.5]
        assert "Scale takes no NaN" in lines[2]


def test_node(check_client, library, node_client):
    check_client("node", node_client / "main.mjs", PATH=tool_path(), LD_LIBRARY_PATH=library.parent)


def test_go(check_client, library, go_client):
    check_client(go_client / "client", ONNXRUNTIME_SHARED_LIBRARY_PATH=library)


def test_go_modules_own_suite(library, go_client, tmp_path):
    download = tool("go", "mod", "download", "-json", GO_MODULE, cwd=go_client)
    extensions = zipfile.ZipFile(maven_jar("onnxruntime-extensions", "0.13.0")).extract(
        "ai/onnxruntime/extensions/native/linux-x64/libonnxruntime_extensions4j_jni.so", tmp_path
    )
    log = run(
        go_client / "suite",
        "-test.v",
        cwd=json.loads(download.stdout)["Dir"],
        check=False,
        ONNXRUNTIME_SHARED_LIBRARY_PATH=library,
        ONNXRUNTIME_EXTENSIONS_SHARED_LIBRARY_PATH=extensions,
    ).stdout
    tests = set(run(go_client / "suite", "-test.list=^Test").stdout.split())
    assert tests - set(re.findall(r"^--- PASS: (\w+)", log, re.M)) == GO_LEFT_OUT, log


def test_java(check_client, library):
    check_client(
        "java",
        f"-Donnxruntime.native.onnxruntime.path={library}",
        f"--class-path={maven_jar('onnxruntime', '1.29.0')}",
        HERE / "java/Main.java",
        PATH=tool_path(),
    )


def ort_headers():
    return f"-I{environment('toolchain')}/include/onnxruntime/core/session"


def test_program_linked_against_an_official_release(
    check_client, library, official_library, tmp_path
):
    # The system's compiler, so the program has the system's libstdc++.
    program = tmp_path / "client"
    run(
        "c++",
        "-std=c++17",
        ort_headers(),
        HERE / "linked_client.cc",
        official_library,
        "-o",
        program,
    )
    assert b"VERS_1.31.1" in program.read_bytes()
    assert "/libstdc++.so.6" in check_client(program, LD_LIBRARY_PATH=library.parent)


def test_program_with_its_own_protobuf_and_an_rpath(check_client, library, tmp_path):
    toolchain = environment("toolchain")
    program = tmp_path / "client"
    run(
        toolchain / "bin/clang++",
        *["-std=c++20", "-DNDEBUG", "-DOWN_PROTOBUF", "-DONNX_ML", "-DONNX_NAMESPACE=onnx"],
        *["-fuse-ld=lld", ort_headers(), HERE / "linked_client.cc", "-o", program],
        *["-lonnxruntime", "-lonnx", "-lonnx_proto", "-lprotobuf"],
    )
    assert f"{toolchain}/lib/libprotobuf.so" in check_client(program, LD_PRELOAD=library)


def test_survives_dlclose_and_use_at_exit(library, tmp_path):
    run("cc", ort_headers(), HERE / "unloading_client.c", "-ldl", "-o", tmp_path / "client")
    # Freed memory is overwritten, so that a use after a static destructor shows.
    result = run(tmp_path / "client", library, MODELS["minilm"].path(), MALLOC_PERTURB_=165)
    assert (result.stdout, result.stderr) == ("released\n" * 3, "")


def test_exports_only_the_entry_points(library, official_library):
    def exports(path):
        nm = environment("toolchain") / "bin/llvm-nm"
        listing = run(nm, "--dynamic", "--defined-only", "--extern-only", path).stdout
        return set(re.findall(r" [^A] (\w[^@\s]*)", listing))

    assert exports(library) == exports(official_library)
    assert (library.parent / "libonnxruntime.so").resolve() == library


def test_the_api_tests_hold_on_the_archive_and_the_newest_release(
    library, official_library, tmp_path_factory
):
    run("tools/bazel", "build", "//tests/c_api:api_tests")
    program = ROOT / "bazel-bin/tests/c_api/api_tests"
    for maker, path in [("ortolan", library), ("onnxruntime", official_library)]:
        run(
            program,
            cwd=f"{program}.runfiles/ortolan",
            ORT_LIBRARY=path,
            ORT_LIBRARY_MAKER=maker,
            TEST_TMPDIR=tmp_path_factory.mktemp(maker),
        )


def test_another_bazel_workspace_builds_on_the_cxx_api():
    workspace = ROOT / "examples/workspace"
    try:
        result = run(ROOT / "tools/bazel", "run", "//:relu", cwd=workspace)
    finally:
        run(ROOT / "tools/bazel", "shutdown", cwd=workspace)
    assert result.stdout == "0 0 3\n"
