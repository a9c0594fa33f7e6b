#include "engine/import/building/edge_list.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/btree_set.h"
#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {
namespace {

// Returns the id of each piece's first edge, followed by the number of edges.
std::vector<uint64_t> FirstIds(const EdgeList& list) {
  std::vector<uint64_t> ids = {0};
  for (const EdgePiece& piece : list.pieces) {
    ids.push_back(ids.back() + piece.size());
  }
  return ids;
}

// Removes from `piece` each edge i for which `keeps(i)` is false.
void Filter(EdgePiece& piece, const auto& keeps) {
  std::vector<uint32_t> kept;
  const size_t count = piece.size();
  for (size_t i = 0; i < count; ++i) {
    if (keeps(i)) kept.push_back(i);
  }
  if (kept.size() == count) return;
  const auto filter = [&](Buffer& rows) {
    const size_t bytes = rows.size() / count;
    for (size_t i = 0; i < kept.size(); ++i) {
      std::memmove(rows.data() + i * bytes, rows.data() + kept[i] * bytes,
                   bytes);
    }
    rows = rows.Slice(0, kept.size() * bytes);
  };
  filter(piece.src);
  filter(piece.dst);
  std::ranges::for_each(piece.columns, filter);
}

// Concatenates one attribute's values from all the pieces.
absl::StatusOr<Array> ConcatenateColumn(const EdgeList& list, size_t column) {
  const AttributeInfo& info = list.attributes[column];
  Array array = {info.dtype, WithRows(list.size(), info.row_shape), {}};
  AG_ASSIGN_OR_RETURN(array.data, Allocate(list.size() * info.row_bytes()));
  std::byte* next = array.data.data();
  for (const EdgePiece& piece : list.pieces) {
    next = std::ranges::copy(piece.columns[column].bytes(), next).out;
  }
  return array;
}

std::optional<size_t> TimeColumnOf(const EdgeList& list) {
  return TypeInfo{.attributes = list.attributes}.Find(kTimeAttribute);
}

// Builds the CSR of one direction. Its rows are sorted by `times` if there are
// any, and otherwise by neighbor.
absl::StatusOr<Csr> BuildIndex(const EdgeList& list, const StaticGraph& graph,
                               Direction direction, const TimeKeys& times,
                               Job& job) {
  const bool out = direction == Direction::kOut;
  const auto& types = graph.schema().node_types;
  const std::vector<uint64_t> first_ids = FirstIds(list);
  const uint64_t count = first_ids.back();
  const size_t parts = PartsFor(count);
  const size_t pieces = list.pieces.size();
  return BuildCsr(
      {types[out ? list.src_type : list.dst_type].count,
       types[out ? list.dst_type : list.src_type].count,
       count,
       {count},
       times},
      parts,
      [&](size_t part, auto visit) {
        for (size_t i = pieces * part / parts; i < pieces * (part + 1) / parts;
             ++i) {
          const EdgePiece& piece = list.pieces[i];
          const NodeId* neighbor =
              (out ? piece.dst : piece.src).As<NodeId>().data();
          uint64_t id = first_ids[i];
          for (const NodeId row : (out ? piece.src : piece.dst).As<NodeId>()) {
            visit(row, *neighbor++, id++);
          }
        }
      },
      job);
}

// Returns a bitmap by edge id, in which a bit is set if an earlier edge has the
// same source, destination and time.
absl::StatusOr<Buffer> FindRepeats(const EdgeList& list,
                                   const StaticGraph& graph, Job& job) {
  // In an index built without times, edges with the same source and destination
  // are adjacent, in the order of their ids.
  AG_ASSIGN_OR_RETURN(const Csr index,
                      BuildIndex(list, graph, Direction::kOut, {}, job));
  Array times;
  if (const std::optional<size_t> column = TimeColumnOf(list)) {
    AG_ASSIGN_OR_RETURN(times, ConcatenateColumn(list, *column));
  }
  AG_ASSIGN_OR_RETURN(Buffer repeats,
                      Allocate(list.size() / 8 + 1, Access::kRandom));
  std::optional<std::pair<NodeId, NodeId>> pair;
  uint64_t first = 0;
  absl::btree_set<int64_t> seen;
  index.ForEachEdge([&](NodeId row, NodeId neighbor, uint64_t id) {
    if (std::exchange(pair, std::pair(row, neighbor)) !=
        std::pair(row, neighbor)) {
      first = id;
      if (!seen.empty()) seen.clear();
    } else if (const std::span<const int64_t> edge_times = times.As<int64_t>();
               edge_times.empty() || edge_times[id] == edge_times[first] ||
               !seen.insert(edge_times[id]).second) {
      repeats.As<uint8_t>()[id / 8] |= 1 << id % 8;
    }
  });
  return repeats;
}

}  // namespace

uint64_t EdgeList::size() const { return FirstIds(*this).back(); }

void EdgeList::AddColumn(std::string name, const Array& values) {
  attributes.push_back({std::move(name), values.dtype, values.row_shape()});
  for (size_t offset = 0; EdgePiece& piece : pieces) {
    piece.columns.push_back(
        values.data.Slice(offset, piece.size() * values.row_bytes()));
    offset += piece.columns.back().size();
  }
}

absl::StatusOr<EdgeList> EdgeList::Reversed(Slabs& slabs, Job& job) const {
  EdgeList reversed = {dst_type, relation, src_type, attributes, pieces};
  AG_RETURN_IF_ERROR(job.ForEach(pieces.size(), [&](size_t i) {
    EdgePiece& piece = reversed.pieces[i];
    AG_ASSIGN_OR_RETURN(piece.src, slabs.Store(pieces[i].dst.bytes()));
    AG_ASSIGN_OR_RETURN(piece.dst, slabs.Store(pieces[i].src.bytes()));
    for (Buffer& column : piece.columns) {
      AG_ASSIGN_OR_RETURN(column, slabs.Store(column.bytes()));
    }
    Filter(piece, [&](size_t j) {
      return src_type != dst_type ||
             piece.src.As<NodeId>()[j] != piece.dst.As<NodeId>()[j];
    });
    return absl::OkStatus();
  }));
  return reversed;
}

absl::Status EdgeList::Dedupe(const StaticGraph& graph, Job& job) {
  AG_ASSIGN_OR_RETURN(const Buffer repeats, FindRepeats(*this, graph, job));
  const std::vector<uint64_t> first_ids = FirstIds(*this);
  return job.ForEach(pieces.size(), [&](size_t i) {
    Filter(pieces[i], [&](size_t j) {
      const uint64_t id = first_ids[i] + j;
      return (repeats.As<uint8_t>()[id / 8] >> id % 8 & 1) == 0;
    });
    return absl::OkStatus();
  });
}

absl::Status EdgeList::AddTo(StaticGraph& graph, Indexes indexes, Job& job) && {
  std::vector<Array> columns(attributes.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    AG_ASSIGN_OR_RETURN(columns[i], ConcatenateColumn(*this, i));
  }
  Topology::Parts parts;
  if (const std::optional<size_t> column = TimeColumnOf(*this)) {
    parts.times = columns[*column].data;
  }
  const TimeKeys times = {parts.times.As<int64_t>()};
  if (Includes(indexes, Direction::kOut)) {
    AG_ASSIGN_OR_RETURN(parts.out,
                        BuildIndex(*this, graph, Direction::kOut, times, job));
  }
  // Without times, get the in-edges by transposing the out-edges, which yields
  // sorted rows directly. With times, a transpose would read them in random
  // order, so build from the list instead.
  if (indexes == Indexes::kBoth && parts.out && times.values.empty()) {
    pieces.clear();
    AG_ASSIGN_OR_RETURN(parts.in, Transpose(*parts.out, times, job));
  } else if (Includes(indexes, Direction::kIn)) {
    AG_ASSIGN_OR_RETURN(parts.in,
                        BuildIndex(*this, graph, Direction::kIn, times, job));
  }
  pieces.clear();
  const TypeId type = {Kind::kEdge,
                       static_cast<uint32_t>(graph.schema().edge_types.size())};
  AG_RETURN_IF_ERROR(
      graph.AddEdgeType(src_type, relation, dst_type, std::move(parts)));
  for (size_t i = 0; i < columns.size(); ++i) {
    AG_RETURN_IF_ERROR(
        graph.RestoreAttribute(type, attributes[i].name, columns[i]));
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
