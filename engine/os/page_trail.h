// Reads through a mapped file without keeping it in the process's memory, by
// releasing the pages behind the reader. Other memory is left as it is.

#ifndef AETHERGRAPH_ENGINE_OS_PAGE_TRAIL_H_
#define AETHERGRAPH_ENGINE_OS_PAGE_TRAIL_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/base/buffer.h"
#include "engine/base/status.h"
#include "engine/os/mapping.h"

namespace aethergraph {

class PageTrail {
 public:
  // About this many bytes stay behind the reader. A smaller buffer is kept.
  static constexpr size_t kLength = kHugePage;

  explicit PageTrail(Buffer bytes) : bytes_(std::move(bytes)) {}
  PageTrail(const PageTrail&) = delete;
  ~PageTrail() {
    if (bytes_.size() >= kLength) ReleasePages(bytes_);
  }

  // Notes that the reader is done with the bytes before `offset`.
  void MoveTo(size_t offset) {
    if (offset < released_ + kLength) return;
    ReleasePages(bytes_.Slice(released_, offset - released_));
    released_ = offset;
  }

 private:
  const Buffer bytes_;
  size_t released_ = 0;
};

using PieceSink = absl::FunctionRef<absl::Status(std::span<const std::byte>)>;

// Passes the bytes to `sink` in order, with a trail. An empty buffer is one
// empty piece.
inline absl::Status ForEachPiece(const Buffer& bytes, PieceSink sink) {
  PageTrail trail(bytes);
  size_t done = 0;
  do {
    const size_t size = std::min(bytes.size() - done, PageTrail::kLength);
    AG_RETURN_IF_ERROR(sink(bytes.bytes().subspan(done, size)));
    done += size;
    trail.MoveTo(done);
  } while (done < bytes.size());
  return absl::OkStatus();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_PAGE_TRAIL_H_
