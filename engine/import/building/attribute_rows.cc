#include "engine/import/building/attribute_rows.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Fills a zeroed `array` with the value for nodes that have no row, and returns
// a description of that value for a note.
std::string_view FillMissing(const Array& array, bool is_labels) {
  if (!is_labels) return "zeros";
  if (array.dtype == DType::kInt64) {
    std::ranges::fill(array.As<int64_t>(), -1);
    return "the label -1";
  }
  std::ranges::fill(array.As<float>(), NAN);
  return "NaN";
}

// Copies each row to its node's place in `array`. Fails if a node has two rows.
absl::Status Scatter(AttributeRows& rows, const Array& array) {
  if (const uint64_t given = rows.rows(); given < array.rows()) {
    rows.table.notes.push_back(absl::StrCat(
        array.rows() - given, " of ", array.rows(),
        " nodes have no row, and get ", FillMissing(array, rows.is_labels)));
  }
  const size_t bytes = array.row_bytes();
  AG_ASSIGN_OR_RETURN(const Buffer seen,
                      AllocateFor<uint64_t>(array.rows(), Access::kRandom));
  for (const AttributeRows::Piece& piece : rows.pieces) {
    for (size_t i = 0; i < piece.rows; ++i) {
      const NodeId node = piece.nodes.As<NodeId>()[i];
      const uint64_t number = piece.row_numbers.As<uint64_t>()[i];
      if (const uint64_t earlier =
              std::exchange(seen.As<uint64_t>()[node], number)) {
        return Invalid(rows.table.Place(number), ": this node is on ",
                       rows.table.Row(earlier), " too");
      }
      std::copy_n(piece.values.data() + i * bytes, bytes,
                  array.data.data() + node * bytes);
    }
  }
  return absl::OkStatus();
}

}  // namespace

uint64_t AttributeRows::rows() const {
  uint64_t total = 0;
  for (const Piece& piece : pieces) total += piece.rows;
  return total;
}

uint64_t AttributeRows::min_rows() const {
  uint64_t least = rows();
  for (const Piece& piece : std::views::reverse(pieces)) {
    least -= piece.empty_at_end;
    if (piece.empty_at_end < piece.rows) break;
  }
  return least;
}

void AttributeRows::DropFirstRow() {
  Piece& first = pieces.front();
  first.values =
      first.values.Slice(info.row_bytes(), --first.rows * info.row_bytes());
}

absl::StatusOr<Array> AttributeRows::ToArray(uint64_t count, Kind kind) {
  if (!has_ids && (count < min_rows() || count > rows())) {
    return Invalid(table.name, " has ", rows(), " rows, but there are ", count,
                   " ", NameOf(kind), "s, counted from 0",
                   doubts == Doubts::kIgnore
                       ? ""
                       : "; if ids count from 1, pass --first-id 1, and if a "
                         "column has them, name it with --id-column");
  }
  Array array = {info.dtype, WithRows(count, info.row_shape), {}};
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      At(table.name, ByteSize(array.dtype, array.shape)));
  if (!has_ids && pieces.size() == 1) {
    array.data = pieces[0].values.Slice(0, size);
    return array;
  }
  AG_ASSIGN_OR_RETURN(array.data, Allocate(size));
  if (has_ids) {
    AG_RETURN_IF_ERROR(Scatter(*this, array));
  } else {
    for (size_t done = 0; const Piece& piece : pieces) {
      const size_t bytes = std::min<uint64_t>(piece.values.size(), size - done);
      std::copy_n(piece.values.data(), bytes, array.data.data() + done);
      done += bytes;
    }
  }
  pieces.clear();
  return array;
}

}  // namespace aethergraph
