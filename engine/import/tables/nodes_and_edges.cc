#include "engine/import/tables/nodes_and_edges.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>
#include <utility>

#include "engine/base/bitmap.h"
#include "engine/base/status.h"
#include "engine/memory/numbers.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

absl::Status RepeatedId(TableRows& rows, const NumberedNodes& nodes,
                        NodeId node) {
  std::vector<std::string> places;
  for (const auto& [position, piece] : rows.pieces()) {
    for (size_t i = 0; i < piece.rows && places.size() < 2; ++i) {
      if (piece.nodes[0].As<NodeId>()[i] != node) continue;
      places.push_back(
          rows.Place({position.table, piece.row_numbers.As<uint64_t>()[i]}));
    }
  }
  const IdMap& map = nodes.map;
  std::string id = map.size() == 0 ? absl::StrCat(node) : map.TextOf(node);
  if (map.size() > 0 && map.kind() == ExternalIds::kText) id = Quote(id);
  return Invalid(places[1], ": the id ", id, " is also at ", places[0],
                 "; a node table has one row for each id");
}

// Returns the rows of `piece` at the positions `chosen`.
absl::StatusOr<EdgePiece> Select(EdgePiece piece,
                                 std::span<const uint32_t> chosen,
                                 Slabs& slabs) {
  const size_t count = piece.size();
  std::vector<std::byte> picked;
  const auto select = [&](Buffer& rows) {
    const size_t bytes = rows.size() / count;
    picked.clear();
    for (const size_t i : chosen) {
      picked.append_range(rows.bytes().subspan(i * bytes, bytes));
    }
    AG_ASSIGN_OR_RETURN(rows, slabs.Store(picked));
    return absl::OkStatus();
  };
  AG_RETURN_IF_ERROR(select(piece.src));
  AG_RETURN_IF_ERROR(select(piece.dst));
  for (Buffer& column : piece.columns) AG_RETURN_IF_ERROR(select(column));
  return piece;
}

}  // namespace

absl::Status CheckIdsDiffer(TableRows& rows, const NumberedNodes& nodes) {
  AG_ASSIGN_OR_RETURN(const Buffer seen,
                      Allocate(nodes.count / 8 + 1, Access::kRandom));
  for (const TableRows::Piece& piece : rows.pieces() | std::views::values) {
    for (const NodeId node : piece.nodes[0].As<NodeId>()) {
      if (IsMarked(seen.bytes(), node)) return RepeatedId(rows, nodes, node);
      Mark(seen.bytes(), node);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Array> InNodeOrder(TableRows& rows, FinishedColumn column,
                                  uint64_t count, Job& job) {
  const AttributeInfo& info = column.info;
  const size_t bytes =
      IsRagged(info.dtype) ? sizeof(RowSpan) : info.row_bytes();
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      ByteSize(DType::kUInt8, {count, bytes}));
  AG_ASSIGN_OR_RETURN(const Buffer placed, Allocate(size));
  for (uint64_t node = 0; rows.rows() < count && node < count; ++node) {
    std::ranges::copy(column.blank.bytes(), placed.data() + node * bytes);
  }
  // Each piece, with the number of rows before it.
  std::vector<std::pair<const TableRows::Piece*, uint64_t>> pieces;
  for (uint64_t first = 0;
       const auto& piece : rows.pieces() | std::views::values) {
    pieces.emplace_back(&piece, first);
    first += piece.rows;
  }
  AG_RETURN_IF_ERROR(job.ForEach(pieces.size(), [&](size_t p) {
    const auto [piece, first] = pieces[p];
    const Buffer values = std::move(column.pieces[p]);
    for (size_t i = 0; i < piece->rows; ++i) {
      const uint64_t node =
          piece->nodes.empty() ? first + i : piece->nodes[0].As<NodeId>()[i];
      std::copy_n(values.data() + i * bytes, bytes,
                  placed.data() + node * bytes);
    }
    return job.Advance(piece->rows);
  }));
  if (IsRagged(info.dtype)) {
    return PackRows(
        info.dtype, count, [&](uint64_t first, std::span<RowSpan> out) {
          std::ranges::copy(placed.As<RowSpan>().subspan(first, out.size()),
                            out.begin());
          return job.Advance(0);
        });
  }
  const Array array = {info.dtype, WithRows(count, info.row_shape), placed};
  return ConvertNumbers(array, column.quantize ? DType::kQ8 : info.dtype);
}

absl::StatusOr<std::vector<EdgeList>> ToEdgeLists(
    TableRows& rows, std::vector<FinishedColumn> columns, EdgeList blank,
    GraphBuilder& builder) {
  for (FinishedColumn& column : columns) {
    blank.attributes.push_back(column.info);
    blank.ragged_bytes.append_range(column.ragged_bytes);
  }
  const Dictionary::Entries relations = rows.relations();
  std::vector<EdgeList> lists(blank.relation.empty() ? relations.size() : 1,
                              blank);
  for (uint32_t i = 0; i < relations.size(); ++i) {
    lists[i].relation = relations[i];
  }
  for (size_t index = 0; const auto& [position, read] : rows.pieces()) {
    EdgePiece piece = {position, read.nodes[0], read.nodes[1]};
    for (FinishedColumn& column : columns) {
      piece.columns.push_back(std::move(column.pieces[index]));
    }
    ++index;
    if (read.relations.empty() && !read.has_unknown) {
      lists[0].pieces.push_back(std::move(piece));
      continue;
    }
    std::map<uint32_t, std::vector<uint32_t>> chosen;
    for (size_t i = 0; i < read.rows; ++i) {
      if (piece.src.As<NodeId>()[i] == NodeIndex::kUnknown ||
          piece.dst.As<NodeId>()[i] == NodeIndex::kUnknown) {
        continue;
      }
      chosen[read.relations.empty() ? 0 : read.relations.As<uint32_t>()[i]]
          .push_back(i);
    }
    for (const auto& [relation, edges] : chosen) {
      AG_ASSIGN_OR_RETURN(lists[relation].pieces.emplace_back(),
                          Select(piece, edges, builder.slabs()));
    }
    AG_RETURN_IF_ERROR(builder.job().Advance(0));
  }
  rows.pieces().clear();
  std::ranges::sort(lists, {}, &EdgeList::relation);
  return lists;
}

}  // namespace aethergraph
