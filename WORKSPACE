workspace(name = "aethergraph")

load("//tools/toolchain:conda.bzl", "conda_repository")
load("//tools/toolchain:python311.bzl", "python311_repository")

conda_repository(
    name = "conda",
    build_file = "//tools/toolchain:conda.BUILD",
)

python311_repository(name = "python311")

register_toolchains("//tools/toolchain:clang")

# Bazel appends code to this file that downloads these rule sets unless they are already defined.
# We use only the native C++ rules, so stand-ins keep the build offline.
[
    local_repository(
        name = name,
        path = "tools/toolchain/stubs",
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
