#ifndef AETHERGRAPH_ENGINE_MEMORY_SCRATCH_H_
#define AETHERGRAPH_ENGINE_MEMORY_SCRATCH_H_

#include <algorithm>
#include <cstddef>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/process_budget.h"

namespace aethergraph {

// A growable array for hot loops. Unlike a vector, it uses huge pages when it
// is large, returns a failed allocation as a status, and does not clear the
// memory that it reuses. After a Resize, loops may access up to kSlack elements
// past the size, so that they can look ahead and write whole groups without a
// bounds check.
template <class T>
class Scratch {
 public:
  static constexpr size_t kSlack = 128;

  Scratch() = default;
  explicit Scratch(Access access) : access_(access) {}

  // Changes the size and keeps the contents. Elements that were never written
  // are zero.
  absl::Status Resize(size_t size) {
    if (size + kSlack > buffer_.size() / sizeof(T)) [[unlikely]] {
      AG_RETURN_IF_ERROR(Grow(size + size / 2 + kSlack));
    }
    size_ = size;
    return absl::OkStatus();
  }

  absl::Status Append(const T& value) {
    AG_RETURN_IF_ERROR(Resize(size_ + 1));
    data()[size_ - 1] = value;
    return absl::OkStatus();
  }

  // Sets the size without allocating. `size` must not exceed that of the last
  // Resize.
  void Truncate(size_t size) { size_ = size; }

  size_t size() const { return size_; }
  T* data() const { return reinterpret_cast<T*>(buffer_.data()); }
  T& operator[](size_t i) const { return data()[i]; }
  std::span<T> span() const { return {data(), size_}; }
  Buffer buffer() const { return buffer_.Slice(0, size_ * sizeof(T)); }

 private:
  absl::Status Grow(size_t capacity) {
    AG_ASSIGN_OR_RETURN(Buffer larger, AllocateFor<T>(capacity, access_));
    // Work that has no budget of its own is a read.
    if (larger.size() > kLargestHeapBlock &&
        MemoryBudget::Current() == nullptr) {
      AG_RETURN_IF_ERROR(CheckRoomToRead(larger.size()));
    }
    std::ranges::copy(span(), larger.As<T>().begin());
    buffer_ = std::move(larger);
    return absl::OkStatus();
  }

  Access access_ = Access::kStreamed;
  Buffer buffer_;
  size_t size_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_SCRATCH_H_
