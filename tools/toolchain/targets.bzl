"""The platforms that the compiler can build for. .bazelrc chooses one by its name."""

load("@conda//:env.bzl", "CROSS", "HOST", "PREFIX", "TARGET")

_ARM = CROSS + "/aarch64"
_MACOS = CROSS + "/macos"

# Zig's copy of libc++ leaves its configuration to the command line.
_LIBCXX_SETTINGS = [
    "ABI_NAMESPACE=__1",
    "ABI_VERSION=1",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "HAS_FILESYSTEM=1",
    "HAS_LOCALIZATION=1",
    "HAS_MONOTONIC_CLOCK=1",
    "HAS_RANDOM_DEVICE=1",
    "HAS_TERMINAL=1",
    "HAS_THREADS=1",
    "HAS_UNICODE=1",
    "HAS_WIDE_CHARACTERS=1",
    "PSTL_BACKEND_SERIAL",
]

_TARGETS = {
    "host": struct(
        libraries = PREFIX,
        sysroot = PREFIX + "/" + HOST + "/sysroot",
        flags = [],
        compile_flags = ["-isystem" + PREFIX + "/include"],
    ),
    "aarch64": struct(
        libraries = _ARM,
        sysroot = _ARM + "/aarch64-conda-linux-gnu/sysroot",
        flags = ["--target=aarch64-conda-linux-gnu", "--gcc-toolchain=" + _ARM],
        compile_flags = ["-isystem" + _ARM + "/include", "-idirafter" + PREFIX + "/include"],
    ),
    # There are no libraries for macOS here, so this one only compiles.
    "macos": struct(
        libraries = _MACOS,
        sysroot = _MACOS,
        flags = ["--target=arm64-apple-macos14"],
        compile_flags = [
            "-nostdinc++",
            "-isystem" + _MACOS + "/libcxx",
            "-isystem" + _MACOS + "/libcxxabi",
            "-idirafter" + PREFIX + "/include",
        ] + ["-D_LIBCPP_" + setting for setting in _LIBCXX_SETTINGS],
    ),
}

target = _TARGETS[TARGET]
