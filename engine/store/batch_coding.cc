#include "engine/store/batch_coding.h"

#include <bit>
#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/log/check.h"
#include "engine/base/fields.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Cursors follow the operations, as kinds of their own.
constexpr uint32_t kSetCursor = 64;
constexpr uint32_t kRemoveCursor = 65;
static_assert(std::variant_size_v<Operation> <= kSetCursor);

// A scalar of 8 bytes is stored as a u64, and a smaller one as a u32.
template <class T>
concept Scalar =
    std::integral<T> || std::is_enum_v<T> || std::same_as<T, double>;

// Writes the members of an operation, in order.
struct FieldWriter {
  template <Scalar T>
  void Put(T value) const {
    if constexpr (sizeof(T) == 8) {
      out.U64(std::bit_cast<uint64_t>(value));
    } else {
      out.U32(static_cast<uint32_t>(value));
    }
  }
  void Put(const std::string& text) const { out.Text(text); }
  void Put(const Shape& shape) const { out.Dimensions(shape); }
  void Put(const Array& array) const { out.Data(array); }
  template <class T>
  void Put(const std::vector<T>& items) const {
    out.U32(items.size());
    for (const T& item : items) Put(item);
  }
  void Put(const HasFields auto& object) const {
    ForEachField(object, *this).IgnoreError();
  }

  absl::Status operator()(std::string_view, const auto& member) const {
    Put(member);
    return absl::OkStatus();
  }
  // An optional member is a precondition, which held and so is not logged.
  template <class T>
  absl::Status operator()(std::string_view name,
                          const std::optional<T>&) const {
    CHECK(name.starts_with("expected_")) << name << " would not be logged";
    return absl::OkStatus();
  }

  Encoder& out;
};

// Reads what FieldWriter wrote. `name` is for the decoder's errors.
struct FieldReader {
  using Name = std::string_view;

  template <Scalar T>
  void Get(Name name, T& value) const {
    if constexpr (sizeof(T) == 8) {
      value = std::bit_cast<T>(in.U64(name));
    } else {
      value = static_cast<T>(in.U32(name));
    }
  }
  void Get(Name name, Kind& kind) const {
    kind = static_cast<Kind>(in.AtMost(1, name));
  }
  void Get(Name, DType& dtype) const { dtype = in.ElementType(); }
  void Get(Name name, std::string& text) const { text = in.Text(name); }
  void Get(Name name, Shape& shape) const { shape = in.Dimensions(name); }
  void Get(Name name, Array& array) const { array = in.Data(name); }
  template <class T>
  void Get(Name, std::optional<T>&) const {}
  template <class T>
  void Get(Name name, std::vector<T>& items) const {
    for (uint32_t left = in.U32(name); left > 0 && in.status().ok(); --left) {
      Get(name, items.emplace_back());
    }
  }
  void Get(Name, HasFields auto& object) const {
    ForEachField(object, *this).IgnoreError();  // The decoder keeps the error.
  }

  absl::Status operator()(Name name, auto& member) const {
    Get(name, member);
    return in.status();
  }

  Decoder& in;
};

template <size_t kIndex = 0>
void GetOperation(Decoder& in, uint32_t kind, Operation& operation) {
  if constexpr (kIndex == std::variant_size_v<Operation>) {
    in.Fail(absl::StrCat("there is no operation of kind ", kind));
  } else if (kind == kIndex) {
    FieldReader{in}.Get("an operation", operation.emplace<kIndex>());
  } else {
    GetOperation<kIndex + 1>(in, kind, operation);
  }
}

void PutBatch(const WriteBatch& batch, Encoder& out) {
  out.Text(batch.key);
  out.U32(batch.operations.size() + batch.cursors.size());
  for (const Operation& operation : batch.operations) {
    out.U32(operation.index());
    std::visit([&](const auto& typed) { FieldWriter{out}.Put(typed); },
               operation);
  }
  for (const auto& [name, position] : batch.cursors) {
    out.U32(position ? kSetCursor : kRemoveCursor);
    out.Text(name);
    if (position) out.U64(*position);
  }
}

WriteBatch GetBatch(Decoder& in) {
  WriteBatch batch = {.key = in.Text("a key")};
  for (uint32_t left = in.U32("the number of operations");
       left > 0 && in.status().ok(); --left) {
    const uint32_t kind = in.U32("the kind of operation");
    // Braced lists are evaluated in order.
    if (kind == kSetCursor) {
      batch.cursors.push_back({in.Text("a name"), in.U64("a position")});
    } else if (kind == kRemoveCursor) {
      batch.cursors.push_back({in.Text("a name"), std::nullopt});
    } else {
      GetOperation(in, kind, batch.operations.emplace_back());
    }
  }
  return batch;
}

}  // namespace

Encoder EncodeFrame(std::span<const WriteBatch* const> batches) {
  Encoder frame;
  for (const WriteBatch* batch : batches) PutBatch(*batch, frame);
  return frame;
}

absl::StatusOr<std::vector<WriteBatch>> DecodeFrame(const Buffer& frame) {
  std::vector<WriteBatch> batches;
  for (Decoder in(frame); in.remaining() > 0;) {
    batches.push_back(GetBatch(in));
    AG_RETURN_IF_ERROR(in.status());
  }
  return batches;
}

}  // namespace aethergraph
