#include "engine/import/building/graph_builder.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/building/row_checks.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

uint64_t CountEdges(std::span<const EdgeList> lists) {
  uint64_t total = 0;
  for (const EdgeList& list : lists) total += list.size();
  return total;
}

// Decides whether a first row that may be a header is one, and drops it if so.
// Only the number of rows can tell: with a header there is one more than the
// `count` of nodes. `count_is_certain` is false if `count` was merely inferred
// from the highest id in the edges, so that more nodes may exist.
absl::Status ResolvePossibleHeader(AttributeRows& rows, uint64_t count,
                                   bool count_is_certain) {
  if (!rows.may_have_header || rows.min_rows() <= count) {
    return absl::OkStatus();
  }
  if (IsWord(rows.table.first_row[0])) {
    return Invalid(rows.table.name, ": ", Quote(rows.table.first_row[0]),
                   " may be a class or a header; head the column \"label\"");
  }
  if (rows.min_rows() == count + 1 &&
      (count_is_certain || rows.table.first_row.size() > 1)) {
    rows.DropFirstRow();
    rows.table.notes.emplace_back(
        "the first line was left out, as the header that pandas writes");
  } else if (!count_is_certain) {
    return Invalid(rows.table.name,
                   ": the first line may be data or the header that pandas "
                   "writes; say how many "
                   "nodes there are with --num-nodes");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<uint32_t> GraphBuilder::AddNodeType(
    std::string_view name, std::optional<DeclaredNodes> declared) {
  const auto found = std::ranges::find(node_types_, name, &NodeType::name);
  if (found != node_types_.end()) return found - node_types_.begin();
  AG_RETURN_IF_ERROR(CheckName(name));
  if (declared) AG_RETURN_IF_ERROR(CheckNodeCount(declared->count));
  node_types_.emplace_back(name, options_.ids, declared);
  return node_types_.size() - 1;
}

absl::StatusOr<uint32_t> GraphBuilder::FindNodeType(
    std::string_view name) const {
  if (name.empty() && node_types_.size() == 1) return 0;
  const auto found = std::ranges::find(node_types_, name, &NodeType::name);
  if (found != node_types_.end()) return found - node_types_.begin();
  std::vector<std::string> names(node_types_.size());
  std::ranges::transform(node_types_, names.begin(), &NodeType::name);
  return Invalid(name.empty() ? "say which node type it is for, as TYPE=FILE"
                              : "there is no node type " + Quote(name),
                 "; there are ", QuoteSome(names));
}

absl::StatusOr<Buffer> GraphBuilder::StoreTokens(
    uint32_t type, std::span<const NodeId> tokens) {
  AG_ASSIGN_OR_RETURN(const Buffer copy, slabs_.Store(tokens));
  NodeType& nodes = node_types_[type];
  const MutexLock lock(nodes.mutex);
  return nodes.tokens.emplace_back(copy);
}

void GraphBuilder::AddEdges(EdgeList list, Reverses reverses) {
  lists_.push_back(std::move(list));
  reverses_.push_back(reverses);
}

void GraphBuilder::AddAttribute(uint32_t type, AttributeRows rows) {
  node_types_[type].attributes.push_back(std::move(rows));
}

void GraphBuilder::AddNotesOf(const TableInfo& table) {
  for (const std::string& note : table.notes) {
    Note(absl::StrCat(table.name, ": ", note));
  }
}

absl::StatusOr<Imported> GraphBuilder::Finish() && {
  for (NodeType& nodes : node_types_) AG_RETURN_IF_ERROR(FinishNodes(nodes));
  node_types_.clear();
  AG_RETURN_IF_ERROR(FinishEdges());
  result_.summary.schema = result_.graph.schema();
  return std::move(result_);
}

absl::Status GraphBuilder::FinishNodes(NodeType& nodes) {
  // An attribute file without ids has a row for each node, so it can reveal
  // nodes beyond the highest id in the edges.
  uint64_t known_nodes = 0;
  for (const AttributeRows& rows : nodes.attributes) {
    if (!rows.has_ids && !rows.may_have_header) {
      known_nodes = std::max(known_nodes, rows.min_rows());
    }
  }
  std::vector<std::span<NodeId>> tokens;
  {
    const MutexLock lock(nodes.mutex);
    tokens.resize(nodes.tokens.size());
    std::ranges::transform(nodes.tokens, tokens.begin(), &Buffer::As<NodeId>);
  }
  AG_ASSIGN_OR_RETURN(const NumberedNodes numbered,
                      nodes.numbering.Finish(tokens, known_nodes, job_));
  if (numbered.dropped_zeros) {
    Note(
        "ids such as 007 were read as numbers; to keep their zeros, pass --ids "
        "string");
  }
  const bool mapped = numbered.map.size() > 0;
  const bool count_is_fixed = mapped || nodes.numbering.declared();
  const uint64_t count =
      count_is_fixed ? numbered.count : std::max(numbered.count, known_nodes);

  StaticGraph& graph = result_.graph;
  const TypeId type = {Kind::kNode,
                       static_cast<uint32_t>(graph.schema().node_types.size())};
  AG_RETURN_IF_ERROR(graph.AddNodeType(nodes.name, count));
  if (mapped) AG_RETURN_IF_ERROR(graph.SetIdMap(type.index, numbered.map));
  for (AttributeRows& rows : nodes.attributes) {
    if (mapped && !rows.has_ids) {
      return Invalid(rows.table.name,
                     ": the graph has string or sparse ids, so each row must "
                     "name its node; give "
                     "a CSV or Parquet file with a column called id, or name "
                     "its column of ids with --id-column");
    }
    AG_RETURN_IF_ERROR(
        CheckAgainstEdges(rows, {type.index, count, numbered.map, lists_},
                          nodes.numbering.declared() || options_.first_id));
    AG_RETURN_IF_ERROR(
        ResolvePossibleHeader(rows, count, count_is_fixed || known_nodes > 0));
    AG_ASSIGN_OR_RETURN(Array values, rows.ToArray(count, Kind::kNode));
    if (options().feature_dtype == DType::kQ8 && !rows.is_labels) {
      AG_ASSIGN_OR_RETURN(
          values, At(rows.table.name, ConvertNumbers(values, DType::kQ8)));
    }
    AddNotesOf(rows.table);
    AG_RETURN_IF_ERROR(
        graph.RestoreAttribute(type, rows.info.name, std::move(values)));
  }
  return absl::OkStatus();
}

absl::Status GraphBuilder::AddReverses() {
  for (size_t i = 0; i < reverses_.size(); ++i) {
    if (reverses_[i] == Reverses::kNone && !options_.undirected) continue;
    AG_ASSIGN_OR_RETURN(EdgeList reversed, lists_[i].Reversed(slabs_, job_));
    result_.summary.reverses_added += reversed.size();
    if (reversed.src_type != reversed.dst_type) {
      reversed.relation.insert(0, "rev_");
      lists_.push_back(std::move(reversed));
      continue;
    }
    for (EdgePiece& piece : reversed.pieces) {
      if (reverses_[i] == Reverses::kNegated) {
        for (float& value : piece.columns[0].As<float>()) value = -value;
      }
      lists_[i].pieces.push_back(std::move(piece));
    }
  }
  return absl::OkStatus();
}

absl::Status GraphBuilder::FinishEdges() {
  result_.summary.edges_read = CountEdges(lists_);
  AG_RETURN_IF_ERROR(AddReverses());
  slabs_.Close();
  if (options_.dedupe) {
    const uint64_t before = CountEdges(lists_);
    // Building an index advances the job twice for each edge.
    job_.Begin("deduplicating", 2 * before);
    for (EdgeList& list : lists_) {
      AG_RETURN_IF_ERROR(list.Dedupe(result_.graph, job_));
    }
    result_.summary.repeats_dropped = before - CountEdges(lists_);
  }
  job_.Begin("sorting",
             (options_.indexes == Indexes::kBoth ? 4 : 2) * CountEdges(lists_));
  for (EdgeList& list : lists_) {
    AG_RETURN_IF_ERROR(
        std::move(list).AddTo(result_.graph, options_.indexes, job_));
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
