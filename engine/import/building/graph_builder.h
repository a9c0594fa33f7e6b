// Collects the nodes, edges and attributes that the readers of an import find,
// and builds a StaticGraph from them.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_GRAPH_BUILDER_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_GRAPH_BUILDER_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/import/building/attribute_rows.h"
#include "engine/import/building/edge_list.h"
#include "engine/import/building/numbering.h"
#include "engine/import/building/options.h"
#include "engine/import/building/slabs.h"

namespace aethergraph {

// What an import did, for reporting to the user.
struct ImportSummary {
  Format format = Format::kAuto;
  Schema schema;
  uint64_t edges_read = 0;
  uint64_t reverses_added = 0;
  uint64_t repeats_dropped = 0;
  // Messages about what was left out or assumed.
  std::vector<std::string> notes;
};

struct Imported {
  StaticGraph graph;
  ImportSummary summary;
};

// A reader adds node types, then edges and attributes. Finish then numbers the
// nodes and builds the indexes. The job's worker threads may call only options,
// numbering, slabs and StoreTokens.
class GraphBuilder {
 public:
  // Whether each listed edge implies a reverse edge that is not listed, as in a
  // symmetric matrix, and whether that has the same weight or its negation.
  enum class Reverses : uint8_t { kNone, kEqual, kNegated };

  GraphBuilder(const ImportOptions& options, Job& job)
      : options_(options), job_(job) {}

  const ImportOptions& options() const { return options_; }
  Job& job() { return job_; }
  Slabs& slabs() { return slabs_; }

  // Returns the index of the node type called `name`, adding it if it is new.
  // Its ids are read in `mode`, or else as the options say.
  absl::StatusOr<uint32_t> AddNodeType(std::string_view name,
                                       std::optional<DeclaredNodes> declared,
                                       std::optional<IdMode> mode = {});
  // Returns the index of the node type called `name`. The name may be empty if
  // there is only one type.
  absl::StatusOr<uint32_t> FindNodeType(std::string_view name) const;
  Numbering& numbering(uint32_t type) { return node_types_[type].numbering; }

  // Copies `tokens`, which stand for nodes of `type`, and returns the copy.
  // Finish replaces each token in the copy with its node id.
  absl::StatusOr<Buffer> StoreTokens(uint32_t type,
                                     std::span<const NodeId> tokens);

  // Numbers the nodes of `type` and replaces its tokens, if that has not been
  // done yet. The type then takes no more tokens, and no more AttributeRows.
  absl::StatusOr<const NumberedNodes*> NumberNodes(uint32_t type);

  void AddEdges(EdgeList list, Reverses reverses = Reverses::kNone);
  // Adds an attribute to a node type. It replaces an earlier one of that name.
  void AddAttribute(uint32_t type, AttributeRows rows);
  // Adds an attribute that has a row for each node already, in their order.
  void AddColumn(uint32_t type, std::string name, Array values);

  // Adds a message to the summary's notes.
  void Note(std::string note) {
    result_.summary.notes.push_back(std::move(note));
  }
  // Adds the table's notes to the summary's, each after the table's name.
  void AddNotesOf(const TableInfo& table);

  absl::StatusOr<Imported> Finish() &&;

 private:
  struct NodeType {
    NodeType(std::string_view name, IdMode mode,
             std::optional<DeclaredNodes> declared)
        : name(name), numbering(mode, declared) {}

    std::string name;
    Numbering numbering;
    std::optional<NumberedNodes> numbered;  // Set by NumberNodes.
    std::vector<AttributeRows> attributes;
    std::vector<std::pair<std::string, Array>> columns;  // From AddColumn.
    Mutex mutex;
    std::vector<Buffer> tokens ABSL_GUARDED_BY(mutex);  // From StoreTokens.
  };

  absl::Status FinishNodes(uint32_t index);
  absl::Status AddReverses();
  absl::Status FinishEdges();

  const ImportOptions& options_;
  Job& job_;
  Slabs slabs_;
  std::deque<NodeType> node_types_;
  std::vector<EdgeList> lists_;
  // One for each list that AddEdges was given.
  std::vector<Reverses> reverses_;
  Imported result_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_GRAPH_BUILDER_H_
