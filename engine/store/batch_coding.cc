#include "engine/store/batch_coding.h"

#include <bit>
#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "engine/base/fields.h"
#include "engine/base/status.h"
#include "engine/formats/log_file.h"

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

// An array of this size is written to the log from where it is.
constexpr size_t kLargeArrayBytes = size_t{32} << 10;

// The kinds of operation that version 1 of the log has.
constexpr size_t kKindsOfVersion1 = 7;

// Calls `visit(name, member)` for each member that the log stores.
template <HasFields T>
void ForEachLoggedField(T& object, const auto& visit) {
  size_t left = T::kFields.size();
  if constexpr (requires { T::kLoggedFields; }) left = T::kLoggedFields;
  ForEachField(object, [&](std::string_view name, auto& member) {
    if (left > 0) {
      --left;
      visit(name, member);
    }
    return absl::OkStatus();
  }).IgnoreError();
}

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
  void Put(const Array& array) const {
    // What is set apart is a multiple of 8 bytes, so that later arrays are
    // aligned as if it were in `out`.
    const size_t size = array.data.size();
    const size_t apart = size < kLargeArrayBytes ? 0 : size / 8 * 8;
    out.Data({array.dtype, array.shape, {}});
    if (apart > 0) {
      large.emplace_back(out.bytes().size(), array.data.Slice(0, apart));
    }
    out.Raw(AsText(array.data.bytes().subspan(apart)));
  }
  void Put(const External& ids) const {
    out.U32(ids.is_text() ? 1 : 0);
    out.U32(ids.size());
    for (const int64_t number : ids.numbers()) out.U64(number);
    for (size_t i = 0; ids.is_text() && i < ids.size(); ++i) out.Text(ids[i]);
  }
  template <class T>
  void Put(const std::optional<T>& value) const {
    out.U32(value ? 1 : 0);
    if (value) Put(*value);
  }
  template <class T>
  void Put(const std::vector<T>& items) const {
    out.U32(items.size());
    for (const T& item : items) Put(item);
  }
  void Put(const HasFields auto& object) const {
    ForEachLoggedField(
        object, [&](std::string_view, const auto& member) { Put(member); });
  }

  Encoder& out;
  std::vector<std::pair<size_t, Buffer>>& large;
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
  void Get(Name name, ExternalIds& kind) const {
    kind = static_cast<ExternalIds>(
        in.AtMost(std::to_underlying(ExternalIds::kText), name));
  }
  void Get(Name name, External& ids) const {
    if (in.AtMost(1, name) == 0) {
      std::vector<int64_t> numbers;
      Get(name, numbers);
      ids = External::Numbers(numbers);
      return;
    }
    std::vector<std::string> texts;
    Get(name, texts);
    ids = External::Texts(
        std::vector<std::string_view>(texts.begin(), texts.end()));
  }
  template <class T>
  void Get(Name name, std::optional<T>& value) const {
    if (in.AtMost(1, name) != 0) Get(name, value.emplace());
  }
  template <class T>
  void Get(Name name, std::vector<T>& items) const {
    for (uint32_t left = in.U32(name); left > 0 && in.status().ok(); --left) {
      Get(name, items.emplace_back());
    }
  }
  void Get(Name, HasFields auto& object) const {
    ForEachLoggedField(object,
                       [&](Name name, auto& member) { Get(name, member); });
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

void PutBatch(const WriteBatch& batch, const FieldWriter& fields) {
  Encoder& out = fields.out;
  out.Text(batch.key);
  out.U32(batch.operations.size() + batch.cursors.size());
  for (const Operation& operation : batch.operations) {
    out.U32(operation.index());
    std::visit([&](const auto& typed) { fields.Put(typed); }, operation);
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

EncodedFrame::EncodedFrame(std::span<const WriteBatch* const> batches) {
  for (const WriteBatch* batch : batches) PutBatch(*batch, {small_, large_});
}

std::vector<std::span<const std::byte>> EncodedFrame::pieces() const {
  std::vector<std::span<const std::byte>> pieces;
  size_t done = 0;
  for (const auto& [offset, array] : large_) {
    pieces.push_back(small_.bytes().subspan(done, offset - done));
    pieces.emplace_back(array.bytes());
    done = offset;
  }
  pieces.push_back(small_.bytes().subspan(done));
  return pieces;
}

std::vector<const WriteBatch*> PointersTo(
    const std::vector<WriteBatch>& batches) {
  std::vector<const WriteBatch*> pointers;
  pointers.reserve(batches.size());
  for (const WriteBatch& batch : batches) pointers.push_back(&batch);
  return pointers;
}

uint32_t LogVersionFor(std::span<const WriteBatch* const> batches) {
  for (const WriteBatch* batch : batches) {
    for (const Operation& operation : batch->operations) {
      if (operation.index() >= kKindsOfVersion1) return kNewestLogVersion;
    }
  }
  return 1;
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
