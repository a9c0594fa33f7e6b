"""The project's layering, and shorthands for its libraries and tests."""

# A folder may depend only on the rows above its own.
_LAYERS = [
    ["engine/base"],
    ["engine/graph", "engine/features"],
    ["engine/formats"],
    ["engine/store"],
    ["engine/reorder", "engine/import"],
    ["engine/sampling"],
    ["proto", "xdp"],
    ["rdma"],
    ["server"],
    ["client"],
    ["tests", "benchmarks", "examples"],
]

def lower_layers():
    """The visibility of the calling package: the folders in the rows below its own."""
    for row, folders in enumerate(_LAYERS):
        if native.package_name() in folders:
            return ["//%s:__subpackages__" % f for below in _LAYERS[row + 1:] for f in below]
    fail(native.package_name() + " has no place in the layers of tools/rules.bzl")

def library(name, deps = [], **kwargs):
    """The library made of NAME.h and, where there is one, NAME.cc."""
    native.cc_library(
        name = name,
        srcs = native.glob([name + ".cc"], allow_empty = True),
        hdrs = [name + ".h"],
        deps = deps + ["@conda//:abseil"],
        linkstatic = True,
        **kwargs
    )

def unit_test(name, deps, **kwargs):
    """The GoogleTest program made of NAME.cc."""
    native.cc_test(
        name = name,
        srcs = [name + ".cc"],
        # Tests spell small structs by position, and take longer to build than to run.
        copts = ["-Wno-missing-field-initializers", "-O1"],
        deps = deps + ["//tests/support:testing", "//tests/support:warm_abseil", "@conda//:gtest_main"],
        **kwargs
    )
