#include "rdma/cuda/compile.h"

#include <array>

#include "absl/cleanup/cleanup.h"
#include "engine/base/status.h"
#include "engine/os/shared_library.h"
#include "nvrtc.h"

namespace aethergraph {
namespace {

constexpr char kKernel[] = {
#embed "rdma/cuda/compact.cu"
    , 0};
constexpr char kChecksum[] = {
#embed "engine/features/row_checksum.h"
    , 0};
constexpr char kScramble[] = {
#embed "engine/base/scramble.h"
    , 0};
constexpr char kWantedRow[] = {
#embed "rdma/wanted_row.h"
    , 0};
// NVRTC has no standard library.
constexpr char kIntegers[] = R"(#pragma once
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
)";

constexpr std::array<const char*, 4> kHeaders = {kChecksum, kScramble,
                                                 kWantedRow, kIntegers};
constexpr std::array kHeaderNames = {"engine/features/row_checksum.h",
                                     "engine/base/scramble.h",
                                     "rdma/wanted_row.h", "cstdint"};

struct Nvrtc {
  static absl::StatusOr<Nvrtc> Load(int version) {
    SharedLibrary library({absl::StrCat("libnvrtc.so.", version).c_str()});
    Nvrtc nvrtc = {};
    library.Find("nvrtcCreateProgram", nvrtc.create);
    library.Find("nvrtcDestroyProgram", nvrtc.destroy);
    library.Find("nvrtcCompileProgram", nvrtc.compile);
    library.Find("nvrtcGetProgramLogSize", nvrtc.log_size);
    library.Find("nvrtcGetProgramLog", nvrtc.log);
    library.Find("nvrtcGetCUBINSize", nvrtc.code_size);
    library.Find("nvrtcGetCUBIN", nvrtc.code);
    AG_RETURN_IF_ERROR(library.status());
    return nvrtc;
  }

  decltype(&nvrtcCreateProgram) create;
  decltype(&nvrtcDestroyProgram) destroy;
  decltype(&nvrtcCompileProgram) compile;
  decltype(&nvrtcGetProgramLogSize) log_size;
  decltype(&nvrtcGetProgramLog) log;
  decltype(&nvrtcGetCUBINSize) code_size;
  decltype(&nvrtcGetCUBIN) code;
};

std::string Fetch(nvrtcProgram program, auto get_size, auto get) {
  size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

absl::StatusOr<std::string> Compile(const Nvrtc& nvrtc, int capability) {
  nvrtcProgram program = nullptr;
  if (nvrtc.create(&program, kKernel, "compact.cu", kHeaders.size(),
                   kHeaders.data(), kHeaderNames.data()) != NVRTC_SUCCESS) {
    return OverLimit("NVRTC is out of memory");
  }
  const absl::Cleanup destroy = [&] { nvrtc.destroy(&program); };
  const std::string target = absl::StrCat("--gpu-architecture=sm_", capability);
  // The shared headers do not say that their functions are the device's too.
  const std::array flags = {target.c_str(), "--std=c++17",
                            "--device-as-default-execution-space"};
  if (nvrtc.compile(program, flags.size(), flags.data()) != NVRTC_SUCCESS) {
    return absl::FailedPreconditionError(
        absl::StrCat("NVRTC cannot compile for sm_", capability, ": ",
                     Fetch(program, nvrtc.log_size, nvrtc.log).c_str()));
  }
  return Fetch(program, nvrtc.code_size, nvrtc.code);
}

}  // namespace

absl::StatusOr<std::string> CompileKernel(int capability, int cuda) {
  constexpr int kOldest = 12;
  absl::Status absent;
  absl::Status refused;
  for (int version = cuda; version >= kOldest; --version) {
    const absl::StatusOr<Nvrtc> nvrtc = Nvrtc::Load(version);
    absent.Update(nvrtc.status());
    if (!nvrtc.ok()) continue;
    absl::StatusOr<std::string> code = Compile(*nvrtc, capability);
    if (code.ok()) return code;
    refused.Update(code.status());
  }
  AG_RETURN_IF_ERROR(refused);
  return absl::FailedPreconditionError(absl::StrCat(
      "gathering to a GPU needs NVRTC 12 or later, but none later than the "
      "driver's CUDA ",
      cuda, "; it comes with PyTorch's CUDA builds and with the CUDA toolkit. ",
      absent.message()));
}

}  // namespace aethergraph
