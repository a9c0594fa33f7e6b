// Writes large outputs with streaming (non-temporal) stores, which bypass the
// cache. An ordinary store first reads the line that it is about to overwrite,
// and evicts data that is worth keeping.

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

// The smallest output that gets streaming stores. A smaller one is likely to be
// still in the cache when it is read.
inline constexpr size_t kStreamingThreshold = size_t{2} << 20;

// Whether this is a Skylake server or one of its refreshes, on which ordinary
// stores to prefetched lines are a fifth faster than streaming stores.
inline bool StreamingIsSlow() {
#ifdef __x86_64__
  return __builtin_cpu_is("skylake-avx512") ||
         __builtin_cpu_is("cascadelake") || __builtin_cpu_is("cooperlake");
#else
  return false;
#endif
}

// Fills `out` from front to back with pieces of any size, storing a whole cache
// line at a time. Use it inside Vectorized, with that width. The output is
// complete only once the writer is destroyed.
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
    std::copy_n(partial_line(), pending_, out_);
#ifdef __x86_64__
    __builtin_ia32_sfence();  // No C++ fence orders non-temporal stores.
#endif
  }

  // Appends the `size` bytes at `from`, and prefetches as many at `upcoming`,
  // one line for each line copied. If the prefetches were issued all at once,
  // they would stall each other and the stores.
  [[gnu::always_inline]] void Append(const std::byte* from, size_t size,
                                     const std::byte* upcoming) {
    Prefetch(upcoming);
    if (size < kLine) {
      AppendShort(from, size);
    } else {
      size_t done = 0;
      if (pending_ > 0) {
        std::memcpy(partial_line() + pending_, from, kLine);
        WriteLine(partial_line());
        done = kLine - pending_;
        Prefetch(upcoming + done);
      }
      for (; done + kLine <= size; done += kLine) {
        Prefetch(upcoming + done + kLine - 1);
        WriteLine(from + done);
      }
      pending_ = size - done;
      std::memcpy(partial_line() + pending_ - kLine, from + size - kLine,
                  kLine);
    }
    Prefetch(upcoming + size - 1);
  }

 private:
  static constexpr size_t kLine = kCacheLine;
  static constexpr size_t kOutputPrefetchBytes = 4096;
  using Register = Vector<uint64_t, kWidth / 8>;

  // Returns the buffer that collects an output line which spans several pieces.
  // It has a spare line on either side, so that copies into it can have the
  // fixed size of a line.
  [[gnu::always_inline]] std::byte* partial_line() { return lines_ + kLine; }

  [[gnu::always_inline]] void AppendShort(const std::byte* from, size_t size) {
    std::memcpy(partial_line() + pending_, from, size);
    pending_ += size;
    if (pending_ < kLine) return;
    WriteLine(partial_line());
    std::memcpy(partial_line(), partial_line() + kLine, kLine);
    pending_ -= kLine;
  }

  [[gnu::always_inline]] void WriteLine(const std::byte* line) {
    if (streaming_) {
      for (size_t i = 0; i < kLine; i += kWidth) {
        Register value;
        std::memcpy(&value, line + i, kWidth);
        __builtin_nontemporal_store(value,
                                    reinterpret_cast<Register*>(out_ + i));
      }
    } else {
      Prefetch(out_ + kOutputPrefetchBytes);
      std::memcpy(out_, line, kLine);
    }
    out_ += kLine;
  }

  std::byte* out_;
  const bool streaming_;
  size_t pending_ = 0;  // The bytes waiting in partial_line().
  alignas(kLine) std::byte lines_[3 * kLine];
};

// How far to prefetch ahead: somewhat more cache lines than a core can have in
// flight.
inline constexpr size_t kLinesAhead = 96;

// Fills `out` with rows from scattered places. `row(i)` returns the address of
// the i-th row.
void StreamRows(size_t row_bytes, std::span<std::byte> out, const auto& row) {
  const size_t count = out.size() / row_bytes;
  // A row longer than the prefetch distance is copied in two parts. Copying the
  // first part prefetches the rest of the same row, and copying the last part
  // prefetches the start of the next row.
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
