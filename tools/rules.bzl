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
            return ["//tools/precompiled:__pkg__"] + ["//%s:%s" % (f, "__pkg__" if f in _SPLIT_FOLDERS else "__subpackages__") for below in _LAYERS[row + 1:] for f in below]
    fail(native.package_name() + " has no place in the layers of tools/rules.bzl")

def by_system(linux = [], posix = []):
    """Chooses sources or dependencies for Linux, or for any other POSIX system (--config=posix)."""
    return select({"//tools/toolchain:posix": posix, "//conditions:default": linux})

# Tests take longer to build than to run.
TEST_COPTS = ["-O1"]

# What the files in a folder or below it have parsed in advance, from tools/precompiled. The last
# entry that fits counts.
_PRECOMPILED = {
    "": "standard",
    "benchmarks": "graph",
    "client": "service",
    "cuda": "arrays",
    "engine/features": "arrays",
    "engine/formats": "graph",
    "engine/graph": "arrays",
    "engine/import": "graph",
    "engine/reorder": "graph",
    "engine/sampling": "store",
    "engine/store": "graph",
    "examples": "service",
    "proto": "rpc",
    "rdma": "service",
    "server": "daemon",
    "tests": "testing",
    "xdp": "store",
}

def _compile(rule, deps, copts = [], **kwargs):
    folder = native.package_name()
    header = "//tools/precompiled:" + [name for top, name in _PRECOMPILED.items() if folder.startswith(top)][-1]
    rule(
        # The last flag lists the header among the files that were read. Without it, Bazel would
        # not compile again when the header changes.
        copts = copts + (TEST_COPTS if folder.startswith("tests") else []) + ["-include-pch", "$(location %s)" % header, "-fmodule-file-deps"],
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
        deps + ["//tests/support:testing", "//tests/support:abseil_for_tsan"],
        name = name,
        srcs = [name + ".cc"],
        # Tests spell small structs by position.
        copts = ["-Wno-missing-field-initializers"],
        **kwargs
    )
