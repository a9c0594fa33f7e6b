// Chooses vector code at run time.

#ifndef AETHERGRAPH_ENGINE_BASE_ISA_H_
#define AETHERGRAPH_ENGINE_BASE_ISA_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace aethergraph {

// An instruction set architecture, in order of vector width.
enum class Isa : uint8_t { kPortable, kAvx2, kAvx512 };

// Returns the widest instruction set that this processor supports.
Isa SupportedIsa();

// Returns the instruction set that kernels use. It is the widest supported,
// unless LimitIsa or the environment (AETHERGRAPH_ISA=portable or avx2) asks
// for a narrower one.
Isa ActiveIsa();
void LimitIsa(Isa limit);  // For tests and benchmarks.

// A SIMD vector of kCount elements.
template <class T, size_t kCount>
using Vector [[gnu::vector_size(sizeof(T) * kCount)]] = T;

// The size of a vector register in bytes, as a compile-time argument.
template <size_t kBytes>
using VectorWidth = std::integral_constant<size_t, kBytes>;

namespace internal {

[[gnu::flatten]] auto RunPortable(auto& kernel) {
  return kernel(VectorWidth<16>());
}

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2,f16c")]] auto RunAvx2(auto& kernel) {
  return kernel(VectorWidth<32>());
}

[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] auto
RunAvx512(auto& kernel) {
  return kernel(VectorWidth<64>());
}
#endif

}  // namespace internal

// Calls `kernel(width)`, compiled for the active instruction set, whose
// registers hold `width` bytes. A kernel is written once, in terms of Vector,
// and must give the same result at every width. The functions that it calls
// must be always_inline, so that they are compiled for the same instruction
// set, and must not take or return a Vector by value.
auto Vectorized(auto kernel) {
#ifdef __x86_64__
  if (ActiveIsa() == Isa::kAvx512) return internal::RunAvx512(kernel);
  if (ActiveIsa() == Isa::kAvx2) return internal::RunAvx2(kernel);
#endif
  return internal::RunPortable(kernel);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_ISA_H_
