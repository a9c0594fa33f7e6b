// Writes large outputs around the cache. An ordinary store first reads the line
// that it is about to overwrite, and evicts the data that is worth keeping.

#ifndef AETHERGRAPH_ENGINE_MEMORY_STREAM_COPY_H_
#define AETHERGRAPH_ENGINE_MEMORY_STREAM_COPY_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "engine/base/isa.h"
#include "engine/memory/memory.h"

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

// Fills `out` from front to back with pieces of any size, a whole line at a
// time. Use it inside Vectorized. The bytes are complete once the writer is
// destroyed.
template <size_t kWidth>
class StreamWriter {
 public:
  explicit StreamWriter(std::span<std::byte> out)
      : out_(out.data()),
        streaming_(out.size() >= kStreamingThreshold &&
                   reinterpret_cast<uintptr_t>(out_) % kLine == 0 &&
                   !(kWidth == kLine && StreamingIsSlow())) {}

  StreamWriter(const StreamWriter&) = delete;
  StreamWriter& operator=(const StreamWriter&) = delete;

  ~StreamWriter() {
    std::copy_n(seam(), pending_, out_);
#ifdef __x86_64__
    __builtin_ia32_sfence();  // No C++ fence orders non-temporal stores.
#endif
  }

  // Also prefetches as many bytes at `later`, a line for each line copied. In a
  // burst, the prefetches would wait for each other, and the stores for them.
  [[gnu::always_inline]] void Append(const std::byte* from, size_t size,
                                     const std::byte* later) {
    Prefetch(later);
    if (size < kLine) {
      AppendShort(from, size);
    } else {
      size_t done = 0;
      if (pending_ > 0) {
        std::memcpy(seam() + pending_, from, kLine);
        Put(seam());
        done = kLine - pending_;
        Prefetch(later + done);
      }
      for (; done + kLine <= size; done += kLine) {
        Prefetch(later + done + kLine - 1);
        Put(from + done);
      }
      pending_ = size - done;
      std::memcpy(seam() + pending_ - kLine, from + size - kLine, kLine);
    }
    Prefetch(later + size - 1);
  }

 private:
  static constexpr size_t kLine = kCacheLine;
  static constexpr size_t kAhead = 4096;
  using Register = Vector<uint64_t, kWidth / 8>;

  // The line in which two pieces meet. It has a line to spare on either side,
  // so that whole lines can be copied to it.
  [[gnu::always_inline]] std::byte* seam() { return lines_ + kLine; }

  [[gnu::always_inline]] void AppendShort(const std::byte* from, size_t size) {
    std::memcpy(seam() + pending_, from, size);
    pending_ += size;
    if (pending_ < kLine) return;
    Put(seam());
    std::memcpy(seam(), seam() + kLine, kLine);
    pending_ -= kLine;
  }

  [[gnu::always_inline]] void Put(const std::byte* line) {
    if (streaming_) {
      for (size_t i = 0; i < kLine; i += kWidth) {
        Register value;
        std::memcpy(&value, line + i, kWidth);
        __builtin_nontemporal_store(value,
                                    reinterpret_cast<Register*>(out_ + i));
      }
    } else {
      Prefetch(out_ + kAhead);
      std::memcpy(out_, line, kLine);
    }
    out_ += kLine;
  }

  std::byte* out_;
  const bool streaming_;
  size_t pending_ = 0;  // Bytes in the seam.
  alignas(kLine) std::byte lines_[3 * kLine];
};

// About as many cache lines as a core can have in flight, and a margin.
inline constexpr size_t kLinesAhead = 96;

// Fills `out` with rows from scattered places. `row(i)` gives the bytes of one.
void StreamRows(size_t row_bytes, std::span<std::byte> out, const auto& row) {
  const size_t count = out.size() / row_bytes;
  // A long row prefetches its own end, and only then the next one's start.
  const size_t last = std::min(row_bytes, kLinesAhead * kCacheLine);
  const size_t first = row_bytes - last;
  const size_t ahead = kLinesAhead * kCacheLine / RoundUp(last, kCacheLine);
  Vectorized([=](auto width) {
    StreamWriter<width()> writer(out);
    for (size_t i = 0; i < count; ++i) {
      const std::byte* const from = row(i);
      if (first > 0) writer.Append(from, first, from + last);
      writer.Append(from + first, last, row(std::min(i + ahead, count - 1)));
    }
  });
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_STREAM_COPY_H_
