"""Exposes the headers of Python 3.11, which only `./dev wheel` installs."""

def _python311_repository_impl(ctx):
    prefix = ctx.getenv("AETHERGRAPH_PYTHON311")
    if not prefix:
        fail("AETHERGRAPH_PYTHON311 is not set: build this with `./dev wheel`.")
    ctx.symlink(prefix + "/include/python3.11", "include")
    ctx.file("BUILD.bazel", """cc_library(
    name = "headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)""")

python311_repository = repository_rule(implementation = _python311_repository_impl)
