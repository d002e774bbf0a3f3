"""Runs clang-tidy as an aspect, so that Bazel caches the result for each source file."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@ortolan_toolchain//:paths.bzl", "PREFIX")

def _compiler_flags(ctx, context):
    toolchain = find_cpp_toolchain(ctx)

    # Leaving the precompiled header out shows the includes that a file is missing.
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, unsupported_features = ["pch"])
    defines = context.defines.to_list() + getattr(ctx.rule.attr, "local_defines", [])
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            # One instruction set is enough to check a Highway kernel.
            user_compile_flags = ctx.rule.attr.copts + ["-DHWY_COMPILE_ONLY_STATIC", "-Wno-unused"],
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = depset(defines, transitive = [context.local_defines]),
        ),
    )

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"] or CcInfo not in target:
        return []
    contexts = [dep[CcInfo].compilation_context for dep in getattr(ctx.rule.attr, "implementation_deps", [])]
    context = target[CcInfo].compilation_context
    if contexts:
        context = cc_common.merge_compilation_contexts(compilation_contexts = [context] + contexts)
    flags = _compiler_flags(ctx, context)

    groups = {}
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("_tidy/%s/%s.ok" % (ctx.label.name, source.short_path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            command = 'stamp=$1; shift; report=$("$@" 2>&1) && touch "$stamp" || { echo "$report"; exit 1; }',
            arguments = [
                stamp.path,
                PREFIX + "/bin/clang-tidy",
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
                "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX,
                "-isystem%s/include" % PREFIX,
            ] + flags,
            mnemonic = "ClangTidy",
            progress_message = "Tidying " + source.short_path,
        )
        groups[source.short_path] = [stamp]
    return [OutputGroupInfo(clang_tidy = [stamps[0] for stamps in groups.values()], **groups)]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
