"""The project's layering, and shorthands for its libraries and tests."""

# A folder may depend only on the rows above its own.
_LAYERS = [
    ["engine/base"],
    ["engine/os"],
    ["engine/memory"],
    ["engine/threads"],
    ["engine/graph", "engine/features"],
    ["engine/formats"],
    ["engine/store"],
    ["engine/import/text"],
    ["engine/import/building"],
    ["engine/import/formats"],
    ["engine/import/tables"],
    ["engine/reorder", "engine/import"],
    ["engine/sampling"],
    ["cuda", "proto", "telemetry", "xdp"],
    ["rdma"],
    ["client"],
    ["client/transport"],
    ["server"],  # A follower is a client of its primary.
    ["client/cache", "client/loader", "client/rdma"],
    ["client/python", "client/sdk"],
    ["tests", "benchmarks", "examples"],
]

# The folders whose subfolders have rows of their own.
_SPLIT_FOLDERS = ["client", "engine/import"]

def lower_layers():
    """The visibility of the calling package: the folders in the rows below its own."""
    for row, folders in enumerate(_LAYERS):
        if native.package_name() in folders:
            return ["//%s:%s" % (f, "__pkg__" if f in _SPLIT_FOLDERS else "__subpackages__") for below in _LAYERS[row + 1:] for f in below]
    fail(native.package_name() + " has no place in the layers of tools/rules.bzl")

# Tests take longer to build than to run.
TEST_COPTS = ["-O1"]

# What the files of a top folder have parsed in advance, if not "standard".
_PRECOMPILED = {"proto": "rpc", "server": "daemon", "client": "rpc", "tests": "testing"}

def _compile(rule, deps, copts = [], **kwargs):
    top = native.package_name().split("/")[0]
    header = "//tools/precompiled:" + _PRECOMPILED.get(top, "standard")
    rule(
        copts = copts + (TEST_COPTS if top == "tests" else []) + ["-include-pch", "$(location %s)" % header],
        deps = deps + [header, "@conda//:abseil"],
        **kwargs
    )

def library(name, deps = [], more_srcs = [], **kwargs):
    """The library made of NAME.h, NAME.cc where there is one, and `more_srcs`."""
    _compile(
        native.cc_library,
        deps,
        name = name,
        srcs = native.glob([name + ".cc"], allow_empty = True) + more_srcs,
        hdrs = [name + ".h"],
        linkstatic = True,
        **kwargs
    )

def program(name, deps, **kwargs):
    """A cc_binary."""
    _compile(native.cc_binary, deps, name = name, **kwargs)

def unit_test(name, deps, **kwargs):
    """The GoogleTest program made of NAME.cc."""
    _compile(
        native.cc_test,
        deps + ["//tests/support:testing", "//tests/support:warm_abseil"],
        name = name,
        srcs = [name + ".cc"],
        # Tests spell small structs by position.
        copts = ["-Wno-missing-field-initializers"],
        **kwargs
    )
