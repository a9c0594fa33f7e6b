// Little-endian fields, for the headers and records of our files.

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

uint32_t Crc32c(std::span<const std::byte> bytes);

class Encoder {
 public:
  void U8(uint8_t value) { Put(value); }
  void U16(uint16_t value) { Put(value); }
  void U32(uint32_t value) { Put(value); }
  void U64(uint64_t value) { Put(value); }
  void Raw(std::string_view bytes) { out_.append(bytes); }
  void Text(std::string_view text);     // After its length.
  void Dimensions(const Shape& shape);  // After their count.
  void Data(const Array& array);  // After its type and shape, aligned to 8.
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

// Reads what Encoder wrote, never past the end. The first failure is kept, and
// later reads give zeros, so a caller checks status() once after a run of them.
// `what` names the field in the error.
class Decoder {
 public:
  explicit Decoder(Buffer input) : input_(std::move(input)) {}

  uint8_t U8(std::string_view what) { return Get<uint8_t>(what); }
  uint16_t U16(std::string_view what) { return Get<uint16_t>(what); }
  uint32_t U32(std::string_view what) { return Get<uint32_t>(what); }
  uint64_t U64(std::string_view what) { return Get<uint64_t>(what); }
  uint32_t AtMost(uint32_t limit, std::string_view what);  // A U32.
  std::string Text(std::string_view what);
  Shape Dimensions(std::string_view what);
  DType ElementType();
  Array Data(std::string_view what);  // In place.

  // The next `count` items of `size` bytes, in place.
  Buffer Section(uint64_t count, uint64_t size, std::string_view what);

  bool StartsWith(std::string_view magic) const;
  void Magic(std::string_view magic, std::string_view format);
  // Reads a U32 and refuses all but 1 to `newest`.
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

  bool Advance(uint64_t count, uint64_t size, std::string_view what);

  const Buffer input_;
  size_t field_ = 0;  // Where the last field starts.
  size_t offset_ = 0;
  absl::Status status_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_CODING_H_
