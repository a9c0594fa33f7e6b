// An array that one writer extends while others read it. Its elements lie in
// chunks that never move, and that are allocated when they are first written.
//
// A copy shares the chunks, and so serves as a snapshot. It may be read on any
// thread, as long as the writer sets no element that the copy's reader uses.

#ifndef AETHERGRAPH_ENGINE_MEMORY_CHUNKED_ARRAY_H_
#define AETHERGRAPH_ENGINE_MEMORY_CHUNKED_ARRAY_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/memory/memory.h"

namespace aethergraph {

template <class T>
class ChunkedArray {
 public:
  // A chunk is larger than kLargestHeapBlock, so its pages cost nothing until
  // they are touched.
  static constexpr uint64_t kChunkSize = 2 * kLargestHeapBlock / sizeof(T);

  // Returns the element, or null if nothing in its chunk has been written. The
  // elements of one chunk are adjacent, and are zero until they are set.
  T* Find(uint64_t index) const {
    const uint64_t chunk = index / kChunkSize - first_chunk_;
    if (chunks_ == nullptr || chunk >= chunks_->size()) return nullptr;
    T* const elements = (*chunks_)[chunk].template As<T>().data();
    return elements == nullptr ? nullptr : elements + index % kChunkSize;
  }

  // The element must have been set.
  const T& operator[](uint64_t index) const {
    return (*chunks_)[index / kChunkSize - first_chunk_]
        .template As<T>()[index % kChunkSize];
  }

  // Returns the element for writing. Throws std::bad_alloc if memory runs out.
  T& Writable(uint64_t index) {
    if (T* const element = Find(index)) return *element;
    const absl::StatusOr<Buffer> added = AllocateFor<T>(kChunkSize);
    if (!added.ok()) throw std::bad_alloc();
    Chunks chunks = chunks_ != nullptr ? *chunks_ : Chunks();
    if (chunks.empty()) first_chunk_ = index / kChunkSize;
    const uint64_t chunk = index / kChunkSize - first_chunk_;
    chunks.resize(std::max<uint64_t>(chunks.size(), chunk + 1));
    chunks[chunk] = *added;
    chunks_ = std::make_shared<const Chunks>(std::move(chunks));
    return added->As<T>()[index % kChunkSize];
  }

  // Lets go of the chunks that lie wholly before `index`.
  void DropBefore(uint64_t index) {
    if (chunks_ == nullptr || index / kChunkSize <= first_chunk_) return;
    const uint64_t count =
        std::min<uint64_t>(index / kChunkSize - first_chunk_, chunks_->size());
    chunks_ = std::make_shared<const Chunks>(
        chunks_->begin() + static_cast<ptrdiff_t>(count), chunks_->end());
    first_chunk_ += count;
  }

 private:
  using Chunks = std::vector<Buffer>;

  // The chunks from `first_chunk_` on. Writes must not go before that one.
  std::shared_ptr<const Chunks> chunks_;
  uint64_t first_chunk_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_CHUNKED_ARRAY_H_
