# The toolchain and every C++ library. `./dev` creates a new environment when this file changes.
channels:
  - conda-forge
dependencies:
  # Toolchain. The sysroot sets the oldest glibc that our own code runs on.
  - bazel=7.7.1
  - clang=22
  - clang-format=22
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - libstdcxx-devel_linux-64=16
  - lld=22
  - llvm-tools=22
  - patchelf=0
  - sysroot_linux-64=2.28
  # Built against each other and against Bazel: move them together.
  - libabseil=20260107
  - libgrpc=1.78
  - libprotobuf=6.33
  # Other C++ libraries.
  - benchmark=1
  - cli11=2
  - cpp-httplib=0
  - cuda-nvrtc-dev=13
  - dlpack=1
  - gmock=1
  - gtest=1
  - libopentelemetry-cpp=1
  - librdkafka=2
  - libsqlite=3
  - liburing=2
  - libzip=1
  - nanobind=2
  - nlohmann_json=3
  - openssl=3
  - prometheus-cpp=1
  - rdma-core=65
  - simdjson=4
  - spdlog=1
  - xxhash=0.8
  - zlib=1
  - zstd=1
  # Python.
  - python=3.12
  - mypy=1
  - numpy=2
  - pytest=9
  - ruff=0.16
