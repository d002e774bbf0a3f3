"""A shared library that holds all of its dependencies, and that C++ targets can depend on."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _shared_library_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
    )
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    inputs = merged.linking_context.linker_inputs.to_list()
    objects = depset([file for input in inputs for library in input.libraries for file in library.objects])
    prebuilt = [flag for input in inputs for flag in input.user_link_flags]

    library = cc_common.link(
        actions = ctx.actions,
        name = ctx.attr.library,
        feature_configuration = features,
        cc_toolchain = toolchain,
        compilation_outputs = cc_common.create_compilation_outputs(objects = objects, pic_objects = objects),
        output_type = "dynamic_library",
        user_link_flags = prebuilt + [
            "-Wl,-soname,lib%s.so" % ctx.attr.library,
            "-Wl,-Bsymbolic-functions",
        ] + ([] if "sanitize" in ctx.features else ["-Wl,-z,defs"]) + ctx.attr.linkopts,
    ).library_to_link

    # Dependents link the prebuilt libraries too, for the inline code in our headers.
    linker_input = cc_common.create_linker_input(
        owner = ctx.label,
        libraries = depset([library]),
        user_link_flags = prebuilt,
    )
    return [
        DefaultInfo(
            files = depset([library.resolved_symlink_dynamic_library]),
            runfiles = ctx.runfiles([library.dynamic_library]),
        ),
        CcInfo(
            compilation_context = merged.compilation_context,
            linking_context = cc_common.create_linking_context(linker_inputs = depset([linker_input])),
        ),
    ]

shared_library = rule(
    doc = """Links everything that `deps` reach into one shared library.

A target that depends on it sees all of their headers, and must not also depend on any of them
directly, or it would get a second copy of that code and its state.""",
    implementation = _shared_library_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "library": attr.string(mandatory = True, doc = "NAME in libNAME.so."),
        "linkopts": attr.string_list(),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
