#include "engine/import/building/edge_list.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/btree_set.h"
#include "engine/base/bitmap.h"
#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/ragged.h"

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

absl::StatusOr<Array> ConcatenateRagged(const EdgeList& list, size_t column) {
  const std::vector<uint64_t> first_ids = FirstIds(list);
  return PackRows(
      list.attributes[column].dtype, first_ids.back(),
      [&](uint64_t id, std::span<RowSpan> rows) {
        size_t i =
            std::ranges::upper_bound(first_ids, id) - first_ids.begin() - 1;
        for (RowSpan& row : rows) {
          while (id == first_ids[i + 1]) ++i;
          row =
              list.pieces[i].columns[column].As<RowSpan>()[id++ - first_ids[i]];
        }
        return absl::OkStatus();
      });
}

// Concatenates one attribute's values from all the pieces.
absl::StatusOr<Array> ConcatenateColumn(const EdgeList& list, size_t column,
                                        Job& job) {
  const AttributeInfo& info = list.attributes[column];
  if (IsRagged(info.dtype)) return ConcatenateRagged(list, column);
  Array array = {info.dtype, WithRows(list.size(), info.row_shape), {}};
  AG_ASSIGN_OR_RETURN(array.data, Allocate(list.size() * info.row_bytes()));
  const std::vector<uint64_t> first_ids = FirstIds(list);
  AG_RETURN_IF_ERROR(job.ForEach(list.pieces.size(), [&](size_t i) {
    std::ranges::copy(list.pieces[i].columns[column].bytes(),
                      array.data.data() + first_ids[i] * info.row_bytes());
    return absl::OkStatus();
  }));
  return array;
}

std::optional<size_t> TimeColumnOf(const EdgeList& list) {
  EdgeTypeInfo info;
  info.attributes = list.attributes;
  return info.timed() ? info.Find(kTimeAttribute) : std::nullopt;
}

// Sorts the edges into the CSR of one direction. `emit(visit, row, neighbor,
// id)` passes an edge on to BuildCsr.
absl::StatusOr<Csr> SortEdges(const EdgeList& list, const StaticGraph& graph,
                              Direction direction, const TimeKeys& times,
                              const auto& emit, Job& job) {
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
            emit(visit, row, *neighbor++, id++);
          }
        }
      },
      job);
}

// Builds the CSR of one direction. Its rows are sorted by `times` if there are
// any, and otherwise by neighbor.
absl::StatusOr<Csr> BuildIndex(const EdgeList& list, const StaticGraph& graph,
                               Direction direction, const TimeKeys& times,
                               Job& job) {
  // A log of events is in time order already, so its rows need only be sorted
  // by id, which moves half the bytes. BuildCsr does that if each id is passed
  // as the neighbor, and each neighbor as the id.
  if (!times.values.empty() && times.values.size() <= UINT32_MAX &&
      std::ranges::is_sorted(times.values)) {
    const auto swapped = [](auto& visit, NodeId row, NodeId neighbor,
                            uint64_t id) {
      visit(row, static_cast<NodeId>(id), neighbor);
    };
    AG_ASSIGN_OR_RETURN(Csr csr,
                        SortEdges(list, graph, direction, {}, swapped, job));
    std::swap(csr.neighbors, csr.edge_ids);
    csr.sorted = false;
    // Ids that equal their positions are not stored. BuildCsr applied that rule
    // to the neighbors, so in the rare case that they are gone, sort again.
    if (std::ranges::is_sorted(csr.edge_ids.As<uint32_t>())) {
      csr.edge_ids = Buffer();
    }
    if (!csr.neighbors.empty()) return csr;
  }
  const auto plain = [](auto& visit, NodeId row, NodeId neighbor, uint64_t id) {
    visit(row, neighbor, id);
  };
  return SortEdges(list, graph, direction, times, plain, job);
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
    AG_ASSIGN_OR_RETURN(times, ConcatenateColumn(list, *column, job));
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
      Mark(repeats.bytes(), id);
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
  EdgeList reversed = {dst_type,   relation, src_type,
                       attributes, pieces,   ragged_bytes};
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
      return !IsMarked(repeats.bytes(), first_ids[i] + j);
    });
    return absl::OkStatus();
  });
}

absl::Status EdgeList::AddTo(StaticGraph& graph, Indexes indexes, Job& job) && {
  std::vector<Array> columns(attributes.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    AG_ASSIGN_OR_RETURN(columns[i], ConcatenateColumn(*this, i, job));
  }
  ragged_bytes.clear();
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
  const uint32_t first = graph.schema().edge_types.size();
  const auto add_type = [&](uint32_t src, const std::string& name,
                            uint32_t dst) {
    const TypeId type = {
        Kind::kEdge, static_cast<uint32_t>(graph.schema().edge_types.size())};
    AG_RETURN_IF_ERROR(graph.AddEdgeType(src, name, dst, parts));
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_RETURN_IF_ERROR(
          graph.RestoreAttribute(type, attributes[i].name, columns[i]));
    }
    return absl::OkStatus();
  };
  AG_RETURN_IF_ERROR(add_type(src_type, relation, dst_type));
  if (mirror.empty()) return absl::OkStatus();
  std::swap(parts.in, parts.out);
  AG_RETURN_IF_ERROR(add_type(dst_type, mirror, src_type));
  Schema mirrored = graph.schema();
  AG_RETURN_IF_ERROR(mirrored.SetMirror(first, first + 1));
  return graph.CopyMirrors(mirrored);
}

}  // namespace aethergraph
