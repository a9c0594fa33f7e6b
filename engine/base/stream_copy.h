// Writes large outputs around the cache. An ordinary store first reads the line
// that it is about to overwrite, and evicts the data that is worth keeping.

#ifndef AETHERGRAPH_ENGINE_BASE_STREAM_COPY_H_
#define AETHERGRAPH_ENGINE_BASE_STREAM_COPY_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "engine/base/isa.h"
#include "engine/base/memory.h"

namespace aethergraph {

// Smaller outputs are likely to be still in the cache when they are read.
inline constexpr size_t kStreamingThreshold = size_t{2} << 20;

// On Skylake servers and their refreshes, ordinary stores to prefetched lines
// are a fifth faster than streaming ones.
inline bool StreamingIsSlow() {
#ifdef __x86_64__
  return __builtin_cpu_is("skylake-avx512") ||
         __builtin_cpu_is("cascadelake") || __builtin_cpu_is("cooperlake");
#else
  return false;
#endif
}

// Fills `out` from front to back with pieces of any size, through a small stage
// that turns them into whole, aligned lines. Use it inside Vectorized. The
// bytes are complete once the writer is destroyed.
template <size_t kWidth>
class StreamWriter {
 public:
  static constexpr size_t kLargestPiece = 1024;

  explicit StreamWriter(std::span<std::byte> out)
      : out_(out.data()),
        streaming_(out.size() >= kStreamingThreshold &&
                   reinterpret_cast<uintptr_t>(out_) % kLine == 0 &&
                   !(kWidth == kLine && StreamingIsSlow())) {}

  StreamWriter(const StreamWriter&) = delete;
  StreamWriter& operator=(const StreamWriter&) = delete;

  ~StreamWriter() {
    if (!streaming_) return;
    std::memcpy(out_, stage_, staged_);
#ifdef __x86_64__
    __builtin_ia32_sfence();  // No C++ fence orders non-temporal stores.
#endif
  }

  // Where the next piece goes; Commit says how much was put there.
  [[gnu::always_inline]] std::byte* Next() {
    return streaming_ ? stage_ + staged_ : out_;
  }

  [[gnu::always_inline]] void Commit(size_t size) {
    if (!streaming_) {
      for (size_t i = 0; i < size; i += kLine) Prefetch(out_ + kAhead + i);
      out_ += size;
      return;
    }
    staged_ += size;
    if (staged_ >= kLargestPiece) Flush();
  }

  [[gnu::always_inline]] void Append(const std::byte* from, size_t size) {
    for (size_t piece = 0; size > 0; from += piece, size -= piece) {
      piece = std::min(size, kLargestPiece);
      std::memcpy(Next(), from, piece);
      Commit(piece);
    }
  }

 private:
  static constexpr size_t kLine = 64;
  static constexpr size_t kAhead = 4096;
  using Register = Vector<uint64_t, kWidth / 8>;

  [[gnu::always_inline]] void Flush() {
    const size_t whole = staged_ / kLine * kLine;
    for (size_t i = 0; i < whole; i += kWidth) {
      Register value;
      std::memcpy(&value, stage_ + i, kWidth);
      __builtin_nontemporal_store(value, reinterpret_cast<Register*>(out_ + i));
    }
    std::memcpy(stage_, stage_ + whole, kLine);
    out_ += whole;
    staged_ -= whole;
  }

  std::byte* out_;
  const bool streaming_;
  size_t staged_ = 0;
  alignas(kLine) std::byte stage_[2 * kLargestPiece + kLine];
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_STREAM_COPY_H_
