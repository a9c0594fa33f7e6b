# The BUILD file of @conda. The toolchain already searches the environment's include and lib
# directories, so most libraries need only their defines and link flags.

load(":env.bzl", "ABSEIL_LIBS")

package(default_visibility = ["//visibility:public"])

exports_files([
    "emulator",
    "grpc_cpp_plugin",
    "packages.txt",
    "protoc",
])

# The toolchain links with --as-needed, which drops the ones that a binary does not use.
cc_library(
    name = "abseil",
    linkopts = ["-l" + lib for lib in ABSEIL_LIBS],
)

cc_library(
    name = "benchmark",
    linkopts = ["-lbenchmark"],
)

cc_library(name = "cli11")

cc_library(
    name = "crypto",
    linkopts = ["-lcrypto"],
)

cc_library(name = "dlpack")

cc_library(
    name = "grpc",
    linkopts = [
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "grpc_reflection",
    linkopts = ["-lgrpc++_reflection"],
    deps = [":grpc"],
)

cc_library(
    name = "gtest_main",
    linkopts = [
        "-lgmock_main",
        "-lgmock",
        "-lgtest",
    ],
)

cc_library(name = "httplib")

cc_library(name = "json")

cc_library(
    name = "liburing",
    linkopts = ["-luring"],
)

# With the stable ABI, one extension serves Python 3.12 and later.
cc_library(
    name = "stable_python",
    hdrs = glob(["python_include/**/*.h"]),
    defines = ["Py_LIMITED_API=0x030C0000"],
    includes = ["python_include"],
)

[cc_library(
    name = name,
    srcs = ["nanobind_root/src/nb_combined.cpp"],
    hdrs = glob(["nanobind_root/include/**/*.h"]),
    copts = [
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
    ],
    includes = [
        "nanobind_root/ext/robin_map/include",
        "nanobind_root/include",
    ],
    textual_hdrs = glob([
        "nanobind_root/ext/**/*.h",
        "nanobind_root/src/*",
    ]),
    deps = [python],
) for name, python in {
    "nanobind": ":stable_python",
    "nanobind_311": "@python311//:headers",
}.items()]

# The library is loaded at run time, as is libibverbs.
cc_library(
    name = "nvrtc_headers",
    hdrs = ["nvrtc_include/nvrtc.h"],
    includes = ["nvrtc_include"],
)

cc_library(
    name = "opentelemetry",
    defines = ["OPENTELEMETRY_ABI_VERSION_NO=1"],
    linkopts = [
        "-lopentelemetry_trace",
        "-lopentelemetry_resources",
        "-lopentelemetry_common",
    ],
)

# The defines change the layout of the exporter's options, so they must match the prebuilt library.
cc_library(
    name = "opentelemetry_otlp_grpc",
    defines = [
        "ENABLE_OTLP_GRPC_SSL_MTLS_PREVIEW",
        "ENABLE_OTLP_RETRY_PREVIEW",
        "OPENTELEMETRY_PROTO_API=",
    ],
    linkopts = [
        "-lopentelemetry_exporter_otlp_grpc",
        "-lopentelemetry_exporter_otlp_grpc_client",
        "-lopentelemetry_otlp_recordable",
    ],
    deps = [
        ":grpc",
        ":opentelemetry",
    ],
)

cc_library(
    name = "prometheus",
    linkopts = [
        "-lprometheus-cpp-pull",
        "-lprometheus-cpp-core",
    ],
)

cc_library(
    name = "protobuf",
    defines = ["PROTOBUF_USE_DLLS"],
    linkopts = [
        "-lprotobuf",
        "-lutf8_validity",
    ],
    deps = [":abseil"],
)

cc_library(
    name = "rdkafka",
    linkopts = ["-lrdkafka"],
)

cc_library(
    name = "simdjson",
    linkopts = ["-lsimdjson"],
)

cc_library(
    name = "spdlog",
    defines = [
        "SPDLOG_COMPILED_LIB",
        "SPDLOG_FMT_EXTERNAL",
        "SPDLOG_SHARED_LIB",
    ],
    linkopts = [
        "-lspdlog",
        "-lfmt",
    ],
)

cc_library(
    name = "sqlite",
    linkopts = ["-lsqlite3"],
)

cc_library(
    name = "xxhash",
    linkopts = ["-lxxhash"],
)

cc_library(
    name = "zip",
    linkopts = ["-lzip"],
)

cc_library(
    name = "zlib",
    linkopts = ["-lz"],
)

cc_library(
    name = "zstd",
    linkopts = ["-lzstd"],
)
