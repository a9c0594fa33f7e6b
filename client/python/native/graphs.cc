// Building, loading and saving graphs in this process.

#include <optional>

#include "client/python/native/ragged.h"
#include "client/python/native/support.h"
#include "client/transport/local_source.h"
#include "engine/base/status.h"
#include "engine/formats/column_file.h"
#include "engine/graph/edge_input.h"
#include "engine/import/formats/agwal.h"
#include "engine/import/formats/npy.h"
#include "engine/os/staged_write.h"
#include "engine/reorder/permute.h"
#include "engine/store/stored_epoch.h"
#include "nanobind/stl/tuple.h"

namespace aethergraph::python {
namespace {

using StorePtr = std::shared_ptr<Store>;

StorePtr StoreOf(StaticGraph graph) {
  return Store::Unfinished({std::move(graph)});
}

absl::StatusOr<StorePtr> StoreOf(absl::StatusOr<Topology::Parts> edges) {
  AG_RETURN_IF_ERROR(edges.status());
  AG_ASSIGN_OR_RETURN(StaticGraph graph,
                      StaticGraph::Homogeneous(*std::move(edges)));
  return StoreOf(std::move(graph));
}

StorePtr FromEdges(uint64_t num_nodes, const TypedArray& src,
                   const TypedArray& dst) {
  return Run([&, src = Borrow(src), dst = Borrow(dst)](Cancelled) {
    return StoreOf(IndexEdges(num_nodes, num_nodes, src, dst));
  });
}

// The source type, the relation, the destination type, and the edges' ends.
using TypedEdges =
    std::tuple<uint32_t, std::string, uint32_t, TypedArray, TypedArray>;

StorePtr FromTypedEdges(
    const std::vector<std::pair<std::string, uint64_t>>& nodes,
    const std::vector<TypedEdges>& edges) {
  StaticGraph graph;
  for (const auto& [name, count] : nodes) {
    Unwrap(CheckName(name));
    Unwrap(graph.AddNodeType(name, count));
  }
  for (const auto& [from, relation, to, src, dst] : edges) {
    Unwrap(CheckName(relation));
    Unwrap(graph.AddEdgeType(
        from, relation, to,
        Run([&, src = Borrow(src), dst = Borrow(dst)](Cancelled) {
          return At(
              "edge type " + Quote(relation),
              IndexEdges(nodes.at(from).second, nodes.at(to).second, src, dst));
        })));
  }
  return StoreOf(std::move(graph));
}

StorePtr Permuted(const Store& store, const std::vector<Ids>& ids) {
  std::vector<std::vector<int64_t>> orders(ids.size());
  std::ranges::transform(ids, orders.begin(), Copy);
  return Run([&](Cancelled) -> absl::StatusOr<StorePtr> {
    AG_ASSIGN_OR_RETURN(StoredGraph stored, store.Flatten());
    AG_ASSIGN_OR_RETURN(stored.graph, Permute(stored.graph, orders));
    return Store::Unfinished(std::move(stored));
  });
}

StorePtr FromCsr(const TypedArray& offsets, const TypedArray& neighbors,
                 bool symmetric) {
  return Run(
      [&, offsets = Borrow(offsets), neighbors = Borrow(neighbors)](Cancelled) {
        return StoreOf(IndexCsr(offsets, neighbors, symmetric));
      });
}

LiveOptions Keeping(const std::optional<std::string>& index) {
  return {.indexes = index ? std::optional(Unwrap(ParseIndexes(*index)))
                           : std::nullopt};
}

StorePtr Load(const Path& path, const ReadOptions& options,
              const std::optional<std::string>& index,
              const std::optional<std::string>& tag) {
  return Run([&, indexes = Keeping(index).indexes](Cancelled) {
    return tag ? Store::LoadTag(path, *tag, options, indexes)
               : Store::Load(path, options, indexes);
  });
}

StorePtr StaticCopy(const Store& store) {
  return std::make_shared<Store>(
      Run([&](Cancelled) { return store.Flatten(); }));
}

StorePtr LiveCopy(const Store& store, const std::string& index) {
  return Run(
      [&, options = Keeping(index)](Cancelled) -> absl::StatusOr<StorePtr> {
        AG_ASSIGN_OR_RETURN(const StoredGraph stored, store.Flatten());
        return Store::InMemory(stored, options);
      });
}

StorePtr Open(const Path& path, const std::optional<std::string>& index,
              bool auto_checkpoint, const ReadOptions& read) {
  LiveOptions options = Keeping(index);
  options.auto_checkpoint = auto_checkpoint;
  options.read = read;
  return Run([&](Cancelled) { return Store::Open(path, options); });
}

StorePtr FromAgwal(const Path& path, uint64_t num_nodes) {
  return std::make_shared<Store>(
      Run([&](Cancelled) { return ReadAgwal(path, num_nodes); }));
}

Array ReadFeatures(const Path& path, const ReadOptions& options) {
  return Run([&](Cancelled) { return ReadColumnFile(path, options); });
}

// Maps a .npy file, or a file from SaveFeatures.
absl::StatusOr<Array> MapArray(const Path& path) {
  AG_ASSIGN_OR_RETURN(const Buffer file, At(path.native(), MapFile(path)));
  if (!AsText(file.bytes()).starts_with(kNpyMagic)) {
    return ReadColumnFile(path, {});
  }
  return At(path.native(), ReadNpy(file));
}

// Nodes without edges, whose attribute `name` is the file.
StorePtr FromFeatureFile(const Path& path, const std::string& name,
                         const ReadOptions& options) {
  const Array column = ReadFeatures(path, options);
  StaticGraph graph;
  Unwrap(graph.AddNodeType(kDefaultNodeType, column.rows()));
  Unwrap(graph.SetAttribute(kNodes, name, column));
  return StoreOf(std::move(graph));
}

void SetAttribute(Store& store, Kind kind, uint32_t type,
                  const std::string& name, nb::handle values) {
  const std::optional<Array> ragged = CopyIfRagged(values);
  const Array column = ragged ? *ragged : Own(nb::cast<TypedArray>(values));
  Run([&](Cancelled) {
    return store.SetAttribute({kind, type}, name, column);
  });
}

void SaveFeatures(const Path& path, const TypedArray& values) {
  const Array column = Borrow(values);
  if (!FitsFeatureFile(column) && column.dtype != DType::kQ8) {
    Raise(Invalid(
        "a feature file holds a matrix of float32, float16 or bfloat16"));
  }
  FileSystem& files = FileSystem::Real();
  Run([&](Cancelled) {
    return WriteAtomically(files, path, [&](const Path& staged) {
      return WriteColumnFile(files, staged, column);
    });
  });
}

}  // namespace

void BindGraphs(nb::module_& module) {
  module.def("backup", [](const Path& graph, const Path& target) {
    return Run([&](Cancelled cancelled) {
      return BackUpFiles(graph, target, cancelled);
    });
  });
  module.def("stored_epoch", [](const Path& graph) {
    return Run([&](Cancelled) { return StoredEpoch(graph); });
  });
  module.def("map_array", [](const Path& path) {
    return ToPython(Run([&](Cancelled) { return MapArray(path); }));
  });
  using nb::literals::operator""_a;
  nb::class_<ReadOptions>(module, "ReadOptions")
      .def(
          "__init__",
          [](ReadOptions* self, std::string_view storage,
             std::string_view validation, std::optional<uint64_t> cache_bytes,
             bool sqpoll) {
            new (self) ReadOptions(Unwrap(ReadOptions::Parse(
                storage, validation, {cache_bytes, sqpoll})));
          },
          "storage"_a, "validation"_a, "cache_bytes"_a.none(), "sqpoll"_a)
      .def_prop_ro("unavailable",
                   [](const ReadOptions& options) {
                     const absl::Status why = options.disk->unavailable();
                     return nb::bytes(why.message().data(),
                                      why.message().size());
                   })
      .def("disk_stats", [](const ReadOptions& options) {
        const auto [hits, misses, reads, bytes_read] = options.disk->stats();
        return nb::make_tuple(hits, misses, reads, bytes_read);
      });
  nb::class_<Store>(module, "Store")
      .def_static("from_edges", FromEdges)
      .def_static("from_typed_edges", FromTypedEdges)
      .def_static("from_csr", FromCsr)

      .def_static("from_feature_file", FromFeatureFile)
      .def_static("from_agwal", FromAgwal)
      .def_static("load", Load, "path"_a, "options"_a, "index"_a.none(),
                  "tag"_a.none())
      .def_static("open", Open, "path"_a, "index"_a.none(), "auto_checkpoint"_a,
                  "options"_a)
      .def("static_copy", StaticCopy)
      .def("schema",
           [](const Store& store) {
             return ToPython(Description{store.schema()});
           })
      .def("live_copy", LiveCopy)
      .def("permuted", Permuted)
      .def("close", &Store::Close, nb::call_guard<WithoutGil>())
      .def("add_node_type",
           [](Store& store, const std::string& name, uint64_t count) {
             Run([&](Cancelled) { return store.AddNodeType(name, count); });
           })
      .def("set_attribute", SetAttribute)
      .def("load_attribute",
           [](Store& store, uint32_t type, const std::string& name,
              const Path& path, const ReadOptions& options) {
             Unwrap(At(path.native(),
                       store.SetAttribute({Kind::kNode, type}, name,
                                          ReadFeatures(path, options))));
           })
      .def("save",
           [](const Store& store, const Path& path, std::string_view index) {
             Run([&, indexes = Unwrap(ParseIndexes(index))](Cancelled) {
               return store.Save(path, indexes);
             });
           })
      .def("source",
           [](const StorePtr& store,
              size_t pool_bytes) -> std::shared_ptr<Source> {
             return Unwrap(LocalSource(store, pool_bytes));
           });
  module.def("save_features", SaveFeatures);
}

}  // namespace aethergraph::python
