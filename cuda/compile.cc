#include "cuda/compile.h"

#include <array>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "engine/base/status.h"
#include "engine/os/shared_library.h"
#include "nvrtc.h"

namespace aethergraph {
namespace {

// What a kernel gets for <cstdint>.
constexpr char kCstdint[] = R"(#pragma once
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
)";

// The functions of one major version of NVRTC.
struct Nvrtc {
  static absl::StatusOr<Nvrtc> Load(int version) {
    SharedLibrary library(absl::StrCat("libnvrtc.so.", version).c_str());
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

// Reads the log or the code of `program` through that output's two functions.
std::string ReadOutput(nvrtcProgram program, auto get_size, auto get) {
  size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

absl::StatusOr<std::string> Compile(const Nvrtc& nvrtc,
                                    const KernelSource& source,
                                    int capability) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const SourceFile& header : source.headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  names.push_back("cstdint");
  texts.push_back(kCstdint);
  nvrtcProgram program = nullptr;
  if (nvrtc.create(&program, source.file.text, source.file.name,
                   static_cast<int>(texts.size()), texts.data(),
                   names.data()) != NVRTC_SUCCESS) {
    return OverLimit("NVRTC is out of memory");
  }
  const absl::Cleanup destroy = [&] { nvrtc.destroy(&program); };
  const std::string target = absl::StrCat("--gpu-architecture=sm_", capability);
  const std::array flags = {target.c_str(), "--std=c++17",
                            "--device-as-default-execution-space"};
  if (nvrtc.compile(program, flags.size(), flags.data()) != NVRTC_SUCCESS) {
    return absl::FailedPreconditionError(
        absl::StrCat("NVRTC cannot compile for sm_", capability, ": ",
                     ReadOutput(program, nvrtc.log_size, nvrtc.log).c_str()));
  }
  return ReadOutput(program, nvrtc.code_size, nvrtc.code);
}

}  // namespace

absl::StatusOr<std::string> CompileKernel(const KernelSource& source,
                                          int capability, int driver_version) {
  constexpr int kOldest = 12;
  absl::Status load_error;
  absl::Status compile_error;
  for (int version = driver_version; version >= kOldest; --version) {
    const absl::StatusOr<Nvrtc> nvrtc = Nvrtc::Load(version);
    load_error.Update(nvrtc.status());
    if (!nvrtc.ok()) continue;
    absl::StatusOr<std::string> code = Compile(*nvrtc, source, capability);
    if (code.ok()) return code;
    compile_error.Update(code.status());
  }
  AG_RETURN_IF_ERROR(compile_error);
  return absl::FailedPreconditionError(absl::StrCat(
      "gathering to a GPU needs NVRTC 12 or later, but none later than the "
      "driver's CUDA ",
      driver_version,
      "; it comes with PyTorch's CUDA builds and with the CUDA toolkit. ",
      load_error.message()));
}

}  // namespace aethergraph
