#include "engine/base/isa.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>

#include "absl/strings/string_view.h"

namespace aethergraph {
namespace {

Isa RequestedIsa() {
  const std::string_view name =
      absl::NullSafeStringView(std::getenv("AETHERGRAPH_ISA"));
  if (name == "portable") return Isa::kPortable;
  return name == "avx2" ? Isa::kAvx2 : Isa::kAvx512;
}

std::atomic<Isa>& Active() {
  static std::atomic<Isa> active = std::min(SupportedIsa(), RequestedIsa());
  return active;
}

}  // namespace

Isa SupportedIsa() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return Isa::kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c")) {
    return Isa::kAvx2;
  }
#endif
  return Isa::kPortable;
}

Isa ActiveIsa() { return Active().load(std::memory_order_relaxed); }

void LimitIsa(Isa limit) {
  Active().store(std::min(SupportedIsa(), limit), std::memory_order_relaxed);
}

}  // namespace aethergraph
