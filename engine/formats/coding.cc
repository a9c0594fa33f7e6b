#include "engine/formats/coding.h"

#include <cstring>

#include "absl/crc/crc32c.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/page_trail.h"

namespace aethergraph {

#ifdef __aarch64__
// The Abseil that conda-forge builds for Arm does without these instructions,
// which every Arm server has.
[[gnu::target("crc")]] static uint32_t ExtendCrc32c(
    uint32_t before, std::span<const std::byte> bytes) {
  uint32_t state = ~before;
  for (uint64_t word = 0; bytes.size() >= sizeof(word);) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    state = __builtin_arm_crc32cd(state, word);
    bytes = bytes.subspan(sizeof(word));
  }
  for (const std::byte byte : bytes) {
    state = __builtin_arm_crc32cb(state, static_cast<uint8_t>(byte));
  }
  return ~state;
}
#endif

uint32_t Crc32c(std::span<const std::byte> bytes, uint32_t before) {
#ifdef __aarch64__
  return ExtendCrc32c(before, bytes);
#else
  return static_cast<uint32_t>(
      absl::ExtendCrc32c(absl::crc32c_t{before}, AsText(bytes)));
#endif
}

uint32_t Crc32cInPassing(const Buffer& bytes) {
  uint32_t checksum = 0;
  ForEachPiece(bytes, [&](std::span<const std::byte> piece) {
    checksum = Crc32c(piece, checksum);
    return absl::OkStatus();
  }).IgnoreError();
  return checksum;
}

void Encoder::Text(std::string_view text) {
  U32(text.size());
  Raw(text);
}

void Encoder::Dimensions(const Shape& shape) {
  U32(shape.size());
  for (const uint64_t extent : shape) U64(extent);
}

void Encoder::Data(const Array& array) {
  U32(std::to_underlying(array.dtype));
  Dimensions(array.shape);
  PadTo(RoundUp(out_.size(), sizeof(uint64_t)));
  Raw(AsText(array.data.bytes()));
}

bool Decoder::Advance(uint64_t count, uint64_t size, std::string_view what) {
  if (!status_.ok()) return false;
  if (size != 0 && count > remaining() / size) {
    status_ =
        Corrupt("truncated: ", what, " at offset ", offset_, " should take ",
                count == 1 ? "" : absl::StrCat(count, " x "), size,
                " bytes, but only ", remaining(), " follow");
    return false;
  }
  field_ = std::exchange(offset_, offset_ + count * size);
  return true;
}

Buffer Decoder::Section(uint64_t count, uint64_t size, std::string_view what) {
  return Advance(count, size, what) ? input_.Slice(field_, offset_ - field_)
                                    : Buffer();
}

uint32_t Decoder::AtMost(uint32_t limit, std::string_view what) {
  const uint32_t value = U32(what);
  if (value <= limit) return value;
  Fail(absl::StrCat(what, " is ", value, ", above the limit of ", limit));
  return 0;
}

std::string Decoder::Text(std::string_view what) {
  return std::string(AsText(Section(U32(what), 1, what).bytes()));
}

Shape Decoder::Dimensions(std::string_view what) {
  Shape shape(AtMost(kMaxRank, "the number of dimensions"));
  for (uint64_t& extent : shape) extent = U64(what);
  return shape;
}

DType Decoder::ElementType() {
  const absl::StatusOr<DType> dtype = DTypeFromNumber(U32("the element type"));
  if (!dtype.ok()) Fail(dtype.status().message());
  return dtype.value_or(DType::kUInt8);
}

Array Decoder::Data(std::string_view what) {
  Array array = {ElementType(), Dimensions(what), {}};
  const absl::StatusOr<uint64_t> size = ByteSize(array.dtype, array.shape);
  if (!size.ok()) Fail(size.status().message());
  Section(1, -offset_ % sizeof(uint64_t), "padding");
  array.data = Section(1, size.value_or(0), what);
  return array;
}

bool Decoder::StartsWith(std::string_view magic) const {
  return AsText(input_.bytes()).starts_with(magic);
}

void Decoder::Magic(std::string_view magic, std::string_view format) {
  const Buffer found = Section(1, magic.size(), "the magic number");
  if (status_.ok() && AsText(found.bytes()) != magic) {
    Fail(absl::StrCat("not ", format, ": bad magic number \"",
                      absl::CHexEscape(AsText(found.bytes())), "\""));
  }
}

uint32_t Decoder::Version(uint32_t newest) {
  const uint32_t version = U32("the version");
  if (version == 0 || version > newest) {
    Fail(absl::StrCat(
        "version ", version,
        " is not supported: the newest that this release reads is version ",
        newest));
  }
  return version;
}

void Decoder::Fail(std::string_view cause) {
  if (status_.ok()) status_ = Corrupt(cause, " (at offset ", field_, ")");
}

}  // namespace aethergraph
