"""Makes files that are built elsewhere appear inside a package, as symbolic links."""

def _place_files_impl(ctx):
    links = []
    for target, path in ctx.attr.files.items():
        links.append(ctx.actions.declare_file(path))
        ctx.actions.symlink(output = links[-1], target_file = target.files.to_list()[0])
    runfiles = ctx.runfiles(links).merge_all([target.default_runfiles for target in ctx.attr.files])
    return [DefaultInfo(files = depset(links), runfiles = runfiles)]

place_files = rule(
    doc = "A shared library finds its dependencies only when it is opened by its resolved path.",
    implementation = _place_files_impl,
    attrs = {"files": attr.label_keyed_string_dict(allow_files = True, doc = "Paths by target.")},
)
