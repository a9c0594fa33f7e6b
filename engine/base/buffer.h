#ifndef AETHERGRAPH_ENGINE_BASE_BUFFER_H_
#define AETHERGRAPH_ENGINE_BASE_BUFFER_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace aethergraph {

// A span of bytes, with shared ownership of the memory that holds them: a heap
// block, a mapping or a pool's block. Copies refer to the same bytes.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<const void> owner, std::span<std::byte> bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  // Wraps `values` without owning them. The caller must keep them alive, and
  // nobody may write through the result.
  template <class T>
  static Buffer Borrow(std::span<const T> values) {
    return {nullptr, std::as_writable_bytes(std::span(
                         const_cast<T*>(values.data()), values.size()))};
  }

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  std::span<std::byte> bytes() const { return bytes_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  // Views the bytes as an array of T.
  template <class T>
  std::span<T> As() const {
    return {reinterpret_cast<T*>(data()), size() / sizeof(T)};
  }

  // Returns a part of the bytes, which keeps all of them alive.
  Buffer Slice(size_t offset, size_t size) const {
    return {owner_, bytes_.subspan(offset, size)};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::span<std::byte> bytes_;
};

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_BUFFER_H_
