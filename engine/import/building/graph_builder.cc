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

// An attribute file without ids has a row for each node, so it can reveal nodes
// beyond the highest id in the edges. Returns the most that any file reveals.
uint64_t KnownNodes(std::span<const AttributeRows> attributes) {
  uint64_t known = 0;
  for (const AttributeRows& rows : attributes) {
    if (!rows.has_ids && !rows.may_have_header) {
      known = std::max(known, rows.min_rows());
    }
  }
  return known;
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
    std::string_view name, std::optional<DeclaredNodes> declared,
    std::optional<IdMode> mode) {
  const auto found = std::ranges::find(node_types_, name, &NodeType::name);
  if (found != node_types_.end()) return found - node_types_.begin();
  AG_RETURN_IF_ERROR(CheckName(name));
  if (declared) AG_RETURN_IF_ERROR(CheckNodeCount(declared->count));
  node_types_.emplace_back(name, mode.value_or(options_.ids), declared);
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

void GraphBuilder::AddColumn(uint32_t type, std::string name, Array values) {
  node_types_[type].columns.emplace_back(std::move(name), std::move(values));
}

void GraphBuilder::AddNotesOf(const TableInfo& table) {
  for (const std::string& note : table.notes) {
    Note(absl::StrCat(table.name, ": ", note));
  }
}

absl::StatusOr<Imported> GraphBuilder::Finish() && {
  for (uint32_t type = 0; type < node_types_.size(); ++type) {
    AG_RETURN_IF_ERROR(FinishNodes(type));
  }
  node_types_.clear();
  AG_RETURN_IF_ERROR(FinishEdges());
  result_.summary.schema = result_.graph.schema();
  return std::move(result_);
}

absl::StatusOr<const NumberedNodes*> GraphBuilder::NumberNodes(uint32_t type) {
  NodeType& nodes = node_types_[type];
  if (nodes.numbered) return &*nodes.numbered;
  const uint64_t known_nodes = KnownNodes(nodes.attributes);
  std::vector<std::span<NodeId>> tokens;
  {
    const MutexLock lock(nodes.mutex);
    tokens.resize(nodes.tokens.size());
    std::ranges::transform(nodes.tokens, tokens.begin(), &Buffer::As<NodeId>);
  }
  AG_ASSIGN_OR_RETURN(NumberedNodes numbered,
                      nodes.numbering.Finish(tokens, known_nodes, job_));
  if (!numbered.leading_zero.ok()) {
    Note("ids such as 007 were read as numbers; to keep their zeros, " +
         nodes.numbering.Advice("string"));
  }
  if (numbered.map.size() == 0 && !nodes.numbering.declared()) {
    numbered.count = std::max(numbered.count, known_nodes);
  }
  return &nodes.numbered.emplace(std::move(numbered));
}

absl::Status GraphBuilder::FinishNodes(uint32_t index) {
  NodeType& nodes = node_types_[index];
  AG_ASSIGN_OR_RETURN(const NumberedNodes* numbered, NumberNodes(index));
  const uint64_t count = numbered->count;
  const bool mapped = numbered->map.size() > 0;
  const bool count_is_certain =
      mapped || nodes.numbering.declared() || KnownNodes(nodes.attributes) > 0;

  StaticGraph& graph = result_.graph;
  const TypeId type = {Kind::kNode, index};
  AG_RETURN_IF_ERROR(graph.AddNodeType(nodes.name, count));
  if (mapped) AG_RETURN_IF_ERROR(graph.SetIdMap(type.index, numbered->map));
  for (auto& [name, values] : nodes.columns) {
    AG_RETURN_IF_ERROR(graph.RestoreAttribute(type, name, std::move(values)));
  }
  for (AttributeRows& rows : nodes.attributes) {
    if (mapped && !rows.has_ids) {
      return Invalid(rows.table.name,
                     ": the graph has string or sparse ids, so each row must "
                     "name its node; give "
                     "a CSV or Parquet file with a column called id, or name "
                     "its column of ids with --id-column");
    }
    AG_RETURN_IF_ERROR(
        CheckAgainstEdges(rows, {type.index, count, numbered->map, lists_},
                          nodes.numbering.declared() || options_.first_id));
    AG_RETURN_IF_ERROR(ResolvePossibleHeader(rows, count, count_is_certain));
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
    if (!lists_[i].mirror.empty() && lists_[i].src_type != lists_[i].dst_type) {
      continue;
    }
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
  // A mirror's in-edges are its original's out-edges, so that needs both.
  const auto indexes_of = [&](const EdgeList& list) {
    return list.mirror.empty() ? options_.indexes : Indexes::kBoth;
  };
  uint64_t work = 0;
  for (const EdgeList& list : lists_) {
    work += (indexes_of(list) == Indexes::kBoth ? 4 : 2) * list.size();
    if (!list.mirror.empty()) result_.summary.reverses_added += list.size();
  }
  job_.Begin("sorting", work);
  for (EdgeList& list : lists_) {
    const Indexes indexes = indexes_of(list);
    AG_RETURN_IF_ERROR(std::move(list).AddTo(result_.graph, indexes, job_));
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
