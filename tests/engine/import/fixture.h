#ifndef AETHERGRAPH_TESTS_ENGINE_IMPORT_FIXTURE_H_
#define AETHERGRAPH_TESTS_ENGINE_IMPORT_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/import/import.h"
#include "tests/support/graphs.h"

namespace aethergraph {

// Such as "0>1 2>0" in the order of the edges' ids, or else the error. Nodes
// with text ids go by those.
inline std::string Show(const absl::StatusOr<Imported>& imported,
                        uint32_t edge_type = 0) {
  if (!imported.ok()) return imported.status().ToString();
  const StaticGraph& graph = imported->graph;
  const EdgeTypeInfo& info = graph.schema().edge_types[edge_type];
  const auto name = [&](uint32_t type, NodeId node) {
    const bool text =
        graph.schema().node_types[type].external_ids == ExternalIds::kText;
    return text ? std::string(Must(graph.id_map(type).IdOf(node)))
                : absl::StrCat(node);
  };
  std::vector<std::string> by_id(info.count);
  Must(graph.topology(edge_type).Index(Direction::kOut))
      ->ForEachEdge([&](NodeId src, NodeId dst, uint64_t id) {
        by_id[id] = name(info.src, src) + ">" + name(info.dst, dst);
      });
  return absl::StrJoin(by_id, " ");
}

template <class T>
std::vector<T> ColumnOf(const absl::StatusOr<Imported>& imported, TypeId type,
                        std::string_view name) {
  CHECK_OK(imported.status());
  const StaticGraph& graph = imported->graph;
  return ToVector(
      graph.column(type, Must(graph.schema()[type].Require(name))).As<T>());
}

inline std::string NotesOf(const absl::StatusOr<Imported>& imported) {
  return imported.ok() ? absl::StrJoin(imported->summary.notes, "\n")
                       : imported.status().ToString();
}

auto IsInvalid(const auto&... parts) {
  return Fails(StatusCode::kInvalidArgument, parts...);
}

class ImportTest : public testing::Test {
 protected:
  Path File(std::string_view name, std::string_view text) const {
    std::filesystem::create_directories((temp_ / name).parent_path());
    return WriteBytes(temp_ / name, text);
  }

  static absl::StatusOr<Imported> ReadPath(const Path& path,
                                           const ImportOptions& options = {}) {
    Job job(3);
    return Import(path, options, job);
  }

  absl::StatusOr<Imported> Read(std::string_view text,
                                const ImportOptions& options = {}) const {
    return ReadPath(File("edges.txt", text), options);
  }

  const TempDir temp_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_ENGINE_IMPORT_FIXTURE_H_
