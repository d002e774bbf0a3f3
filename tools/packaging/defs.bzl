"""Rules that gather built files for use outside Bazel."""

load("@ortolan_toolchain//:paths.bzl", "PREFIX")

def _runfiles(targets):
    return [target[DefaultInfo].default_runfiles for target in targets]

def _runfiles_tree_impl(ctx):
    anchor = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(anchor, "#!/bin/sh\necho \"$0.runfiles\"\n", is_executable = True)
    runfiles = ctx.runfiles(ctx.files.data).merge_all(_runfiles(ctx.attr.data))
    return [DefaultInfo(executable = anchor, runfiles = runfiles)]

runfiles_tree = rule(
    doc = "Lays `data` out under NAME.runfiles.",
    implementation = _runfiles_tree_impl,
    attrs = {"data": attr.label_list(allow_files = True)},
    executable = True,
)

def _relocatable_archive_impl(ctx):
    archive = ctx.actions.declare_file(ctx.label.name + ".tar.gz")
    files = ["%s=%s" % (path, target.files.to_list()[0].path) for target, path in ctx.attr.files.items()]
    links = ["%s->%s" % link for link in ctx.attr.symlinks.items()]
    ctx.actions.run(
        executable = PREFIX + "/bin/python",
        arguments = ["-B", ctx.files._scripts[0].path, archive.path, PREFIX] + files + links,
        inputs = depset(
            ctx.files.files + ctx.files._scripts,
            transitive = [runfiles.files for runfiles in _runfiles(ctx.attr.files.keys())],
        ),
        outputs = [archive],
        mnemonic = "Archive",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]))]

relocatable_archive = rule(
    doc = "Makes NAME.tar.gz of `files`, with the libraries that they need and their licences.",
    implementation = _relocatable_archive_impl,
    attrs = {
        "files": attr.label_keyed_string_dict(allow_files = True, doc = "Paths by target."),
        "symlinks": attr.string_dict(doc = "Link targets by path."),
        "_scripts": attr.label_list(default = [":archive.py", ":bundle.py"], allow_files = True),
    },
)
