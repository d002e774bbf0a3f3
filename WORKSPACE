workspace(name = "ortolan")

local_repository(
    name = "rules_cc",
    path = "third_party/stubs/rules_cc",
)

load("//third_party:repositories.bzl", "ortolan_repositories")

ortolan_repositories()

register_toolchains("@ortolan_toolchain//:toolchain")
