// Collects what the readers of an import find, and makes a graph of it.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_GRAPH_BUILDER_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_GRAPH_BUILDER_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/attribute_rows.h"
#include "engine/import/building/edge_list.h"
#include "engine/import/building/numbering.h"
#include "engine/import/building/options.h"
#include "engine/import/building/slabs.h"

namespace aethergraph {

struct ImportSummary {
  Format format = Format::kAuto;
  Schema schema;
  uint64_t edges_read = 0;
  uint64_t reverses_added = 0;
  uint64_t repeats_dropped = 0;
  // What was left out or assumed, for the user to read.
  std::vector<std::string> notes;
};

struct Imported {
  StaticGraph graph;
  ImportSummary summary;
};

// Only `numbering`, `slabs` and KeepTokens are for the job's other threads.
class GraphBuilder {
 public:
  // What the input says of the reverse of each edge, which it does not list.
  enum class Reverses : uint8_t { kNone, kEqual, kNegated };

  GraphBuilder(const ImportOptions& options, Job& job)
      : options_(options), job_(job) {}

  const ImportOptions& options() const { return options_; }
  Job& job() { return job_; }
  Slabs& slabs() { return slabs_; }

  // Adds it, if it is new.
  absl::StatusOr<uint32_t> AddNodeType(std::string_view name,
                                       std::optional<DeclaredNodes> declared);
  // An empty name finds the only one.
  absl::StatusOr<uint32_t> FindNodeType(std::string_view name) const;
  Numbering& numbering(uint32_t type) { return node_types_[type].numbering; }

  // A copy, in which Finish replaces the tokens with their nodes.
  absl::StatusOr<Buffer> KeepTokens(uint32_t type,
                                    std::span<const NodeId> tokens);

  void AddEdges(EdgeList list, Reverses reverses = Reverses::kNone);
  // Of two with one name, the later stays.
  void AddAttribute(uint32_t type, AttributeRows rows);

  void Note(std::string note) {
    result_.summary.notes.push_back(std::move(note));
  }
  void NoteAll(const TableInfo& table);

  absl::StatusOr<Imported> Finish() &&;

 private:
  struct NodeType {
    NodeType(std::string_view name, IdMode mode,
             std::optional<DeclaredNodes> declared)
        : name(name), numbering(mode, declared) {}

    std::string name;
    Numbering numbering;
    std::vector<Buffer> tokens;
    std::vector<AttributeRows> attributes;
  };

  absl::Status FinishNodes(NodeType& nodes);
  absl::Status AddReverses();
  absl::Status FinishEdges();

  const ImportOptions& options_;
  Job& job_;
  Slabs slabs_;
  std::mutex mutex_;  // For the tokens.
  std::deque<NodeType> node_types_;
  std::vector<EdgeList> lists_;
  std::vector<Reverses> reverses_;  // By list.
  Imported result_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_GRAPH_BUILDER_H_
