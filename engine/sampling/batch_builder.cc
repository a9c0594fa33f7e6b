#include "engine/sampling/batch_builder.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "engine/base/counters.h"
#include "engine/base/isa.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "engine/memory/stream_copy.h"

namespace aethergraph {
namespace {

Latency gather_latency("features_gather_seconds",
                       "Time to gather one attribute of a batch");

// The number of bytes gathered between two checks for cancellation, at which
// the daemon also lets small queries pass. Smaller slices would not be
// streamed.
constexpr size_t kSliceBytes = kStreamingThreshold;

// Appends `ids` to `writer` as integers of the type `Out`.
template <class Out, size_t kWidth, class Id>
[[gnu::always_inline]] inline void AppendAs(std::span<const Id> ids,
                                            StreamWriter<kWidth>& writer) {
  constexpr size_t kPiece = 128;
  std::array<Out, kPiece> piece;
  const auto* const bytes = reinterpret_cast<const std::byte*>(piece.data());
  for (size_t begin = 0; begin < ids.size(); begin += kPiece) {
    const size_t count = std::min(kPiece, ids.size() - begin);
    for (size_t i = 0; i < count; ++i) piece[i] = ids[begin + i];
    writer.Append(bytes, count * sizeof(Out), bytes);
  }
}

// Returns the rows in which a shard has these nodes.
template <class Id>
absl::StatusOr<std::vector<Id>> RowsIn(Shard shard, std::span<const Id> ids,
                                       std::string_view attribute) {
  std::vector<Id> rows(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    rows[i] = shard.RowOf(ids[i]);
    if (shard.IdOf(rows[i]) == ids[i]) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(shard.Label(), " lacks ", Quote(attribute), " of node ",
                     ids[i], ", which shard ", shard.OwnerOf(ids[i]), "/",
                     shard.count, " has: connect to all the shards together"));
  }
  return rows;
}

}  // namespace

absl::Status ReadContext::CheckReplySize(ByteCount bytes) const {
  if (bytes <= max_bytes) return absl::OkStatus();
  return OverLimit(
      "the reply would take at least ",
      static_cast<uint64_t>(std::min<ByteCount>(bytes, UINT64_MAX)),
      " bytes, over the limit of ", max_bytes,
      ": ask for fewer ids, neighbors or attributes");
}

absl::StatusOr<Buffer> BatchBuilder::Add(TypeId type, std::string_view name,
                                         DType dtype, Shape shape) {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  bytes_ += size;
  if (checks_size_) AG_RETURN_IF_ERROR(context_.CheckReplySize(bytes_));
  AG_ASSIGN_OR_RETURN(Buffer block, context_.pool.Allocate(size));
  batch_.fields.push_back(
      {type, std::string(name), false, {dtype, std::move(shape), block}});
  return block;
}

template <class Id>
absl::Status BatchBuilder::AddIds(
    TypeId type, std::string_view name,
    std::initializer_list<std::span<const Id>> rows, bool narrow) {
  const uint64_t length = rows.begin()->size();
  AG_ASSIGN_OR_RETURN(
      const Buffer out,
      Add(type, name, narrow ? DType::kInt32 : DType::kInt64,
          rows.size() == 1 ? Shape{length} : Shape{rows.size(), length}));
  Vectorized([&](auto width) {
    StreamWriter<width()> writer(out.bytes());
    for (const std::span<const Id> row : rows) {
      narrow ? AppendAs<uint32_t>(row, writer)
             : AppendAs<uint64_t>(row, writer);
    }
  });
  return absl::OkStatus();
}

template <class Id>
absl::Status BatchBuilder::AddRaggedAttribute(ColumnId column,
                                              std::span<const Id> ids) {
  const AttributeInfo& info =
      snapshot_.schema()[column.type].attributes[column.attribute];
  const Latency::Timer timer(gather_latency);
  checks_size_ = true;
  const auto find = [&](uint64_t first, std::span<RowSpan> rows) {
    AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
    return At(
        Quote(info.name),
        snapshot_.FindRagged(column, ids.subspan(first, rows.size()), rows));
  };
  const auto allocate = [&](const Shape& shape) {
    return Add(column.type, info.name, info.dtype, shape);
  };
  AG_RETURN_IF_ERROR(PackRows(info.dtype, ids.size(), find, allocate).status());
  batch_.fields.back().is_attribute = true;
  return absl::OkStatus();
}

template <class Id>
absl::Status BatchBuilder::AddAttribute(TypeId type, size_t attribute,
                                        std::span<const Id> ids) {
  const AttributeInfo& info = snapshot_.schema()[type].attributes[attribute];
  std::vector<Id> rows;
  if (const Shard shard = snapshot_.schema().ShardOf(type, info);
      !shard.whole()) {
    AG_ASSIGN_OR_RETURN(rows, RowsIn(shard, ids, info.name));
    ids = rows;
  }
  if (IsRagged(info.dtype)) return AddRaggedAttribute({type, attribute}, ids);
  AG_ASSIGN_OR_RETURN(
      const Buffer out,
      Add(type, info.name, info.dtype, WithRows(ids.size(), info.row_shape)));
  batch_.fields.back().is_attribute = true;
  if (out.empty()) return absl::OkStatus();
  const Latency::Timer timer(gather_latency);
  const size_t row_bytes = info.row_bytes();
  // Slices are larger for a graph on disk, where rows that lie close together
  // can share a read only within a slice. Each slice starts on a cache line.
  const size_t bytes = kSliceBytes * (snapshot_.base().on_disk() ? 256 : 1);
  const size_t slice = RoundUp(bytes / row_bytes + 1, kCacheLine);
  for (size_t begin = 0; begin < ids.size(); begin += slice) {
    AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
    const size_t count = std::min(slice, ids.size() - begin);
    AG_RETURN_IF_ERROR(snapshot_.Fetch(
        type, attribute, ids.subspan(begin, count),
        out.bytes().subspan(begin * row_bytes, count * row_bytes)));
  }
  return absl::OkStatus();
}

template absl::Status BatchBuilder::AddIds(
    TypeId, std::string_view, std::initializer_list<std::span<const uint32_t>>,
    bool);
template absl::Status BatchBuilder::AddIds(
    TypeId, std::string_view, std::initializer_list<std::span<const uint64_t>>,
    bool);
template absl::Status BatchBuilder::AddAttribute(TypeId, size_t,
                                                 std::span<const uint32_t>);
template absl::Status BatchBuilder::AddAttribute(TypeId, size_t,
                                                 std::span<const uint64_t>);

}  // namespace aethergraph
