// Encodes and decodes the little-endian fields that make up the headers and
// records of our files.

#ifndef AETHERGRAPH_ENGINE_FORMATS_CODING_H_
#define AETHERGRAPH_ENGINE_FORMATS_CODING_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "engine/base/buffer.h"
#include "engine/memory/array.h"

namespace aethergraph {

// `before` is the checksum of the bytes that precede these, if there are any.
uint32_t Crc32c(std::span<const std::byte> bytes, uint32_t before = 0);
// Returns the same, but leaves the pages of a mapped file out of memory.
uint32_t Crc32cInPassing(const Buffer& bytes);

// Appends fields to a byte string.
class Encoder {
 public:
  void U8(uint8_t value) { Put(value); }
  void U16(uint16_t value) { Put(value); }
  void U32(uint32_t value) { Put(value); }
  void U64(uint64_t value) { Put(value); }
  void Raw(std::string_view bytes) { out_.append(bytes); }
  // Writes the length as a U32, and then the bytes.
  void Text(std::string_view text);
  // Writes the number of dimensions as a U32, and then each extent as a U64.
  void Dimensions(const Shape& shape);
  // Writes the element type, the shape, zeros up to a multiple of 8 bytes, and
  // then the elements.
  void Data(const Array& array);
  // Appends zeros until the output has `size` bytes in all.
  void PadTo(size_t size) { out_.resize(size); }

  std::span<const std::byte> bytes() const {
    return std::as_bytes(std::span(out_));
  }

 private:
  void Put(auto value) {
    out_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  std::string out_;
};

// Reads what an Encoder wrote, never past the end of the input. The first
// failure is kept and later reads return zeros, so a caller can read many
// fields and check status() once. `what` names the field in the error message.
class Decoder {
 public:
  explicit Decoder(Buffer input) : input_(std::move(input)) {}

  uint8_t U8(std::string_view what) { return Get<uint8_t>(what); }
  uint16_t U16(std::string_view what) { return Get<uint16_t>(what); }
  uint32_t U32(std::string_view what) { return Get<uint32_t>(what); }
  uint64_t U64(std::string_view what) { return Get<uint64_t>(what); }
  // Reads a U32, and fails if it is above `limit`.
  uint32_t AtMost(uint32_t limit, std::string_view what);
  std::string Text(std::string_view what);
  Shape Dimensions(std::string_view what);
  DType ElementType();
  // Reads an array whose elements stay in the input, and are not copied.
  Array Data(std::string_view what);

  // Returns the next `count` items of `size` bytes each, without copying them.
  Buffer Section(uint64_t count, uint64_t size, std::string_view what);

  // Whether the input begins with `magic`. Consumes nothing.
  bool StartsWith(std::string_view magic) const;
  // Reads a magic number, and fails unless it is `magic`. `format` names the
  // expected format in the error, as in "a manifest".
  void Magic(std::string_view magic, std::string_view format);
  // Reads a U32 version, and fails unless it is from 1 to `newest`.
  uint32_t Version(uint32_t newest);

  // Reports a bad value in the field that was read last.
  void Fail(std::string_view cause);

  size_t offset() const { return offset_; }
  size_t remaining() const { return input_.size() - offset_; }
  const absl::Status& status() const { return status_; }

 private:
  template <class T>
  T Get(std::string_view what) {
    T value = 0;
    if (Advance(1, sizeof(T), what)) {
      std::memcpy(&value, input_.data() + field_, sizeof(T));
    }
    return value;
  }

  // Consumes a field of `count` items of `size` bytes. Returns false if the
  // input is too short, or if an earlier read failed.
  bool Advance(uint64_t count, uint64_t size, std::string_view what);

  const Buffer input_;
  size_t field_ = 0;  // The offset of the field that was read last.
  size_t offset_ = 0;
  absl::Status status_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_CODING_H_
