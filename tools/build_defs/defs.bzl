"""Macros for fuzzers and for Python tests and programs."""

_SANITIZE = Label("//tools/build_defs:sanitize")
_INCOMPATIBLE = [Label("//tools/build_defs:incompatible")]

def cc_fuzzer(name, corpus = [], smoke_args = [], **kwargs):
    """Declares the libFuzzer program `name` and a short run of it, `name_smoke_test`.

    Both are skipped unless --config=sanitize is given.

    Args:
      name: The program.
      corpus: Seed files, or tar archives of them.
      smoke_args: libFuzzer flags for the short run.
      **kwargs: As for cc_binary.
    """
    native.cc_binary(
        name = name,
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"] + kwargs.pop("linkopts", []),
        target_compatible_with = select({_SANITIZE: [], "//conditions:default": _INCOMPATIBLE}),
        **kwargs
    )
    native.filegroup(name = name + "_corpus", testonly = True, srcs = corpus)
    native.sh_test(
        name = name + "_smoke_test",
        srcs = [Label("//tools/build_defs:fuzz_smoke.sh")],
        args = ["$(rootpath %s)" % name] + smoke_args + (["$(rootpaths %s_corpus)" % name] if corpus else []),
        data = [name, name + "_corpus"],
    )

_LAUNCHER = """#!/bin/sh
root=${{TEST_SRCDIR:-$0.runfiles}}/{workspace}
export PYTHONPATH="$root/python:$root" PYTHONDONTWRITEBYTECODE=1 ORT_DISABLE_TELEMETRY=1
exec "$root/{python}" -P {arguments} "$@"
"""

def _launcher_impl(ctx):
    sources = ['"$root/%s"' % file.short_path for file in ctx.files.srcs]
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(launcher, is_executable = True, content = _LAUNCHER.format(
        workspace = ctx.workspace_name,
        python = ctx.file._python.short_path,
        arguments = " ".join(ctx.attr.interpreter_args + sources),
    ))
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.data + [ctx.file._python])
    runfiles = runfiles.merge_all([target[DefaultInfo].default_runfiles for target in ctx.attr.data])
    environment = {key: ctx.expand_location(value, ctx.attr.data) for key, value in ctx.attr.env.items()}
    return [DefaultInfo(executable = launcher, runfiles = runfiles), RunEnvironmentInfo(environment)]

_LAUNCHER_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "env": attr.string_dict(),
    "interpreter_args": attr.string_list(),
    "srcs": attr.label_list(allow_files = [".py"]),
    "_python": attr.label(default = "@ortolan_dev//:python", allow_single_file = True),
}

_python_test = rule(_launcher_impl, attrs = _LAUNCHER_ATTRS, test = True)
_python_binary = rule(_launcher_impl, attrs = _LAUNCHER_ATTRS, executable = True)

def _python_target(kind, data, package, **kwargs):
    kind(
        data = data + ([Label("//python:ortolan")] if package else []),
        # The interpreter is not built with the sanitizers.
        target_compatible_with = select({_SANITIZE: _INCOMPATIBLE, "//conditions:default": []}),
        **kwargs
    )

def pytest_test(name, srcs, data = [], package = True, **kwargs):
    """Runs pytest in the pinned environment, from the root of the runfiles.

    Args:
      name: The test.
      srcs: The files to collect tests from.
      data: Helper modules (imported by their path from the root), conftest.py, models, libraries.
      package: Whether the test imports `ortolan`.
      **kwargs: `env`, in which $(rootpath) expands, and the common test attributes.
    """
    _python_target(
        _python_test,
        data + [Label("//:pyproject.toml")],
        package,
        name = name,
        srcs = srcs,
        interpreter_args = [
            "-m pytest -q",
            '--basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE"',
            '-k "$TESTBRIDGE_TEST_ONLY"',
        ],
        **kwargs
    )

def python_binary(name, main, data = [], package = True, **kwargs):
    """Runs the script `main` in the pinned environment. The rest is as for pytest_test."""
    _python_target(_python_binary, data, package, name = name, srcs = [main], **kwargs)
