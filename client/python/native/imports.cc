// Bringing graphs in from other programs' files, and writing shards.

#include <exception>
#include <tuple>

#include "client/python/native/support.h"
#include "client/python/native/tables.h"
#include "engine/base/status.h"
#include "engine/import/formats/arrow_table.h"
#include "engine/import/formats/sharded_text_writer.h"
#include "engine/import/import.h"
#include "engine/import/tables/guesses.h"
#include "engine/os/process.h"
#include "engine/store/store.h"
#include "nanobind/stl/tuple.h"

namespace aethergraph::python {
namespace {

// Lets a job that runs without the GIL call Python, on the calling thread. An
// exception there ends the job, and is raised in place of its error.
class Callbacks {
 public:
  explicit Callbacks(nb::handle progress) : progress_(progress) {}

  // As Run, for `work(watcher)`.
  auto Watch(const auto& work) {
    try {
      return Run([&](Cancelled cancelled) {
        return work([&](std::string_view stage, double done) {
          AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
          return Report(stage, done);
        });
      });
    } catch (const nb::python_error&) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      std::rethrow_exception(raised_ ? raised_ : std::current_exception());
    }
  }

  absl::StatusOr<uint64_t> OpenParquet(const Path& path,
                                       ArrowArrayStream* stream) {
    uint64_t rows = 0;
    AG_RETURN_IF_ERROR(Call([&] {
      const auto opened = nb::cast<std::pair<nb::capsule, uint64_t>>(
          nb::module_::import_("aethergraph._parquet")
              .attr("open_stream")(path));
      auto* const given = static_cast<ArrowArrayStream*>(opened.first.data());
      *stream = std::exchange(*given, {});
      rows = opened.second;
    }));
    return rows;
  }

 private:
  absl::Status Report(std::string_view stage, double done) {
    const auto now = std::chrono::steady_clock::now();
    if (progress_.is_none() ||
        (stage == stage_ && now - last_ < kCancelPollInterval)) {
      return absl::OkStatus();
    }
    std::tie(stage_, last_) = std::pair(stage, now);
    return Call([&] { progress_(stage, done); });
  }

  absl::Status Call(const auto& python) {
    const nb::gil_scoped_acquire gil;
    try {
      python();
      return absl::OkStatus();
    } catch (const std::exception&) {
      raised_ = std::current_exception();
      return absl::CancelledError();
    }
  }

  const nb::handle progress_;
  std::string_view stage_;
  std::chrono::steady_clock::time_point last_;
  std::exception_ptr raised_;
};

// The node type, and the file.
using NodeFiles = std::vector<std::pair<std::string, Path>>;

std::vector<NodeFile> ToNodeFiles(const NodeFiles& given) {
  std::vector<NodeFile> files;
  for (const auto& [type, path] : given) files.push_back({path, type});
  return files;
}

ImportOptions With(ImportOptions options, Callbacks& callbacks) {
  options.open_parquet = std::bind_front(&Callbacks::OpenParquet, &callbacks);
  return options;
}

nb::tuple ToPython(const ImportSummary& summary) {
  nb::list notes;
  for (const std::string& note : summary.notes) {
    notes.append(nb::bytes(note.data(), note.size()));
  }
  return nb::make_tuple(summary.format,
                        python::ToPython(Description{.schema = summary.schema}),
                        summary.edges_read, summary.reverses_added,
                        summary.repeats_dropped, notes);
}

nb::tuple ReadGraph(const Path& input, const ImportOptions& options,
                    nb::handle progress) {
  Callbacks callbacks(progress);
  Imported imported = callbacks.Watch([&](Job::Watcher watcher) {
    Job job(AvailableCores(), std::move(watcher));
    return Import(input, With(options, callbacks), job);
  });
  return nb::make_tuple(Store::Unfinished({std::move(imported.graph)}),
                        ToPython(imported.summary));
}

nb::tuple ConvertGraph(const Path& input, const Path& output,
                       const ImportOptions& options,
                       std::optional<uint64_t> memory, nb::handle progress) {
  Callbacks callbacks(progress);
  return ToPython(callbacks.Watch([&](Job::Watcher watcher) {
    return Convert(input, output, With(options, callbacks), memory,
                   std::move(watcher));
  }));
}

nb::bytes GuessTablesOf(const Path& input, const ImportOptions& options) {
  Callbacks callbacks(nb::none());
  const std::string toml = callbacks.Watch([&](Job::Watcher watcher) {
    Job job(1, std::move(watcher));
    return GuessTables(input, With(options, callbacks), job);
  });
  return nb::bytes(toml.data(), toml.size());
}

Path WriteShardedTextOf(const Store& store, const Path& path, uint64_t shards,
                        const std::vector<uint64_t>& levels, LineFormat lines) {
  return Callbacks(nb::none())
      .Watch([&](Job::Watcher watcher) -> absl::StatusOr<Path> {
        AG_ASSIGN_OR_RETURN(const StoredGraph stored, store.Flatten());
        Job job(AvailableCores(), std::move(watcher));
        return WriteShardedText(path, stored.graph, {shards, levels, lines},
                                job);
      });
}

}  // namespace

void BindImports(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::enum_<Format>(module, "Format")
      .value("AUTO", Format::kAuto)
      .value("EDGES", Format::kEdges)
      .value("ADJACENCY", Format::kAdjacency)
      .value("MTX", Format::kMtx)
      .value("SHARDED", Format::kSharded)
      .value("NESTED", Format::kNested)
      .value("OGB", Format::kOgb)
      .value("PARQUET", Format::kParquet)
      .value("TABLES", Format::kTables)
      .value("SQLITE", Format::kSqlite);
  nb::enum_<LineFormat>(module, "Lines")
      .value("EDGES", LineFormat::kEdges)
      .value("ADJACENCY", LineFormat::kAdjacency);
  nb::enum_<Header>(module, "Header")
      .value("AUTO", Header::kAuto)
      .value("YES", Header::kYes)
      .value("NO", Header::kNo);
  nb::enum_<IdMode>(module, "Ids")
      .value("AUTO", IdMode::kAuto)
      .value("KEEP", IdMode::kKeep)
      .value("MAP", IdMode::kMap)
      .value("STRING", IdMode::kText);

  nb::class_<ImportOptions>(module, "ImportOptions")
      .def(
          "__init__",
          [](ImportOptions* self, Format format, LineFormat lines,
             const std::optional<std::string>& columns, Header header,
             IdMode ids, std::optional<uint64_t> num_nodes,
             std::optional<int> time_digits, bool undirected, bool dedupe,
             std::string_view index, const NodeFiles& features,
             const NodeFiles& labels, const std::optional<std::string>& dtype) {
            new (self) ImportOptions{
                format,
                lines,
                columns,
                header,
                ids,
                num_nodes,
                time_digits,
                undirected,
                dedupe,
                Unwrap(ParseIndexes(index)),
                ToNodeFiles(features),
                ToNodeFiles(labels),
                dtype ? std::optional(Unwrap(DTypeFromName(*dtype)))
                      : std::nullopt};
          },
          "format"_a, "lines"_a, "columns"_a.none(), "header"_a, "ids"_a,
          "num_nodes"_a.none(), "time_digits"_a.none(), "undirected"_a,
          "dedupe"_a, "index"_a, "features"_a, "labels"_a, "dtype"_a.none())
      .def_rw("separator", &ImportOptions::separator)
      .def_rw("comments", &ImportOptions::comments,
              nb::for_setter(nb::arg().none()))
      .def_rw("first_id", &ImportOptions::first_id,
              nb::for_setter(nb::arg().none()))
      .def_rw("id_column", &ImportOptions::id_column,
              nb::for_setter(nb::arg().none()))
      .def_rw("label_column", &ImportOptions::label_column,
              nb::for_setter(nb::arg().none()));
  module.def("read_graph", ReadGraph, "input"_a, "options"_a,
             "progress"_a.none());
  module.def("convert", ConvertGraph, "input"_a, "output"_a, "options"_a,
             "memory"_a.none(), "progress"_a.none());
  module.def("write_shards", WriteShardedTextOf);
  module.def("guess_tables", GuessTablesOf);
  BindTables(module);
}

}  // namespace aethergraph::python
