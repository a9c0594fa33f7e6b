#include "engine/import/import.h"

#include <algorithm>
#include <memory>
#include <set>
#include <system_error>
#include <utility>

#include "engine/base/status.h"
#include "engine/formats/graph_io.h"
#include "engine/import/formats/arrow_table.h"
#include "engine/import/formats/attribute_reader.h"
#include "engine/import/formats/lists.h"
#include "engine/import/formats/matrix_market.h"
#include "engine/import/formats/ogb.h"
#include "engine/import/formats/sharded_text.h"
#include "engine/import/leftovers.h"
#include "engine/import/tables/tables.h"
#include "engine/import/text/other_formats.h"
#include "engine/memory/memory.h"
#include "engine/os/process.h"

namespace aethergraph {
namespace {

// Guesses the format from the path. Returns kAuto for a text file whose first
// line must decide.
Format FormatByPath(const Path& path) {
  std::error_code error;
  if (path.extension() == ".md" || path.extension() == ".metadata" ||
      (!std::filesystem::is_regular_file(path, error) &&
       std::filesystem::exists(MetadataOf(path), error))) {
    return Format::kSharded;
  }
  if (IsParquet(path)) return Format::kParquet;
  if (IsOgb(path)) return Format::kOgb;
  for (const Path& name : {path, path.stem()}) {
    if (name.extension() == ".adj" || name.extension() == ".adjlist") {
      return Format::kAdjacency;
    }
  }
  return Format::kAuto;
}

// Returns an error if an option is set that applies only to edge lists and
// adjacency lists. `format` names the actual format in the message.
absl::Status RefuseListOptions(const ImportOptions& options,
                               std::string_view format) {
  const char* option = options.columns                          ? "--columns"
                       : options.header != Header::kAuto        ? "--header"
                       : options.ids != IdMode::kAuto           ? "--ids"
                       : options.num_nodes                      ? "--num-nodes"
                       : options.first_id && format != "shards" ? "--first-id"
                                                                : nullptr;
  return option == nullptr ? absl::OkStatus()
                           : Invalid(option, " does not apply to ", format);
}

// Reads a Matrix Market file, an edge list or an adjacency list, and returns
// which it was.
absl::StatusOr<Format> ReadText(const Path& path, Format format,
                                GraphBuilder& builder) {
  const LineFormat lines = format == Format::kAdjacency
                               ? LineFormat::kAdjacency
                               : builder.options().lines;
  const Format list =
      lines == LineFormat::kEdges ? Format::kEdges : Format::kAdjacency;
  if (std::error_code error;
      format != Format::kMtx && std::filesystem::is_directory(path, error)) {
    AG_RETURN_IF_ERROR(ReadTextParts(path, lines, builder));
    return list;
  }
  AG_ASSIGN_OR_RETURN(TextBlocks blocks,
                      TextBlocks::Open(path, builder.options().separator));
  AG_ASSIGN_OR_RETURN(TextBlock first, blocks.Next());
  if (format == Format::kAuto) {
    AG_RETURN_IF_ERROR(RefuseOtherFormats(path, first.text));
  }
  const bool is_matrix = IsMatrixMarket(first.text);
  blocks.PutBack(std::move(first));
  // Send an .mtx file to the Matrix Market reader even if it lacks the banner.
  // Read as an edge list, its size line would become an edge.
  if (format == Format::kMtx ||
      (format == Format::kAuto && (is_matrix || path.extension() == ".mtx"))) {
    AG_RETURN_IF_ERROR(RefuseListOptions(builder.options(), "Matrix Market"));
    AG_RETURN_IF_ERROR(ReadMatrixMarket(std::move(blocks), builder));
    return Format::kMtx;
  }
  if (is_matrix) {
    return Invalid(path.native(),
                   " is a Matrix Market file; pass --format mtx");
  }
  AG_RETURN_IF_ERROR(ReadTextList(std::move(blocks), lines, builder));
  return list;
}

// Reads an input of any format into `builder`, and returns the format.
absl::StatusOr<Format> ReadInput(const Path& path, GraphBuilder& builder) {
  const ImportOptions& options = builder.options();
  if (options.format == Format::kAuto &&
      (IsBareFile(path) || IsDataDirectory(path))) {
    return Invalid(
        path.native(),
        " names a saved graph, which Graph.load and aethergraphd open as it "
        "is; to import it as something else, pass --format");
  }
  const Format format =
      options.format == Format::kAuto ? FormatByPath(path) : options.format;
  if (format == Format::kSharded || format == Format::kNested) {
    AG_RETURN_IF_ERROR(RefuseListOptions(options, "shards"));
    AG_ASSIGN_OR_RETURN(const ShardedTextLayout layout,
                        ShardedTextLayout::Read(path));
    AG_RETURN_IF_ERROR(ReadShardedText(layout, builder));
    return layout.levels.empty() ? Format::kSharded : Format::kNested;
  }
  if (format == Format::kOgb) {
    AG_RETURN_IF_ERROR(RefuseListOptions(options, "OGB's layout"));
    AG_RETURN_IF_ERROR(ReadOgb(path, builder));
    return format;
  }
  if (format != Format::kParquet) return ReadText(path, format, builder);
  AG_RETURN_IF_ERROR(ReadParquetList(path, builder));
  return format;
}

// Reads files of features into the attribute `x`, or of labels into `y`.
absl::Status ReadNodeFiles(std::span<const NodeFile> files, bool is_labels,
                           GraphBuilder& builder) {
  std::set<uint32_t> types;
  for (const auto& [path, name] : files) {
    AG_ASSIGN_OR_RETURN(const uint32_t type,
                        At(path.native(), builder.FindNodeType(name)));
    if (!types.insert(type).second) {
      return Invalid(path.native(), ": a node type takes one file of ",
                     is_labels ? "labels" : "features");
    }
    AG_ASSIGN_OR_RETURN(
        AttributeRows rows,
        ReadAttribute({path, is_labels ? "y" : "x", is_labels, type}, builder));
    builder.AddAttribute(type, std::move(rows));
  }
  return absl::OkStatus();
}

// Finds bad options and unreadable files before the long work starts.
absl::Status CheckOptions(const ImportOptions& options) {
  if (options.feature_dtype > DType::kBFloat16 &&
      options.feature_dtype != DType::kQ8) {
    return Invalid(
        "features can be stored as float32, float16 or bfloat16, or as q8");
  }
  if (const int digits = options.time_digits.value_or(0);
      digits < 0 || digits > 9 || digits % 3 != 0) {
    return Invalid("time_digits must be 0, 3, 6 or 9");
  }
  if (options.first_id &&
      (options.ids == IdMode::kMap || options.ids == IdMode::kText)) {
    return Invalid("--first-id is for ids that are kept, not mapped");
  }
  // A description of tables may name such files itself.
  const bool lacks_labels = options.labels.empty() && options.tables == nullptr;
  if (options.label_column && lacks_labels) {
    return Invalid("--label-column needs --labels");
  }
  if (options.id_column && lacks_labels && options.features.empty()) {
    return Invalid("--id-column needs --features or --labels");
  }
  for (const auto* files : {&options.features, &options.labels}) {
    for (const NodeFile& file : *files) {
      if (access(file.path.c_str(), R_OK) != 0) {
        return SystemError(file.path.native(), ": cannot open");
      }
    }
  }
  return absl::OkStatus();
}

// A FileSystem that reports the bytes written to a Job, so that a save shows
// progress and can be cancelled.
class ProgressFileSystem final : public FileSystem {
 public:
  // Creates `marker` before any other file, unless it is empty.
  ProgressFileSystem(Job& job, Path marker)
      : job_(job), marker_(std::move(marker)) {}

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const Path& path) override {
    if (const Path marker = std::exchange(marker_, {}); !marker.empty()) {
      AG_RETURN_IF_ERROR(FileSystem::Create(marker).status());
      AG_RETURN_IF_ERROR(SyncDirectory(marker.parent_path()));
    }
    AG_ASSIGN_OR_RETURN(auto file, FileSystem::Create(path));
    return std::make_unique<File>(std::move(file), job_);
  }

 private:
  class File final : public WritableFile {
   public:
    File(std::unique_ptr<WritableFile> file, Job& job)
        : file_(std::move(file)), job_(job) {}

    absl::Status Append(std::span<const std::byte> bytes) override {
      while (!bytes.empty()) {
        const size_t size = std::min(bytes.size(), 8 * kHugePage);
        AG_RETURN_IF_ERROR(file_->Append(bytes.first(size)));
        AG_RETURN_IF_ERROR(job_.Advance(size));
        bytes = bytes.subspan(size);
      }
      return absl::OkStatus();
    }
    absl::Status Sync() override { return file_->Sync(); }

   private:
    const std::unique_ptr<WritableFile> file_;
    Job& job_;
  };

  Job& job_;
  Path marker_;
};

}  // namespace

absl::StatusOr<Imported> Import(const Path& input, const ImportOptions& options,
                                Job& job) {
  AG_RETURN_IF_ERROR(CheckOptions(options));
  if (IsTables(input, options)) return ImportTables(input, options, job);
  GraphBuilder builder(options, job);
  AG_ASSIGN_OR_RETURN(const Format format, ReadInput(input, builder));
  AG_RETURN_IF_ERROR(ReadNodeFiles(options.features, false, builder));
  AG_RETURN_IF_ERROR(ReadNodeFiles(options.labels, true, builder));
  AG_ASSIGN_OR_RETURN(Imported imported, std::move(builder).Finish());
  imported.summary.format = format;
  return imported;
}

absl::StatusOr<ImportSummary> Convert(const Path& input, const Path& output,
                                      ImportOptions options,
                                      std::optional<uint64_t> memory,
                                      Job::Watcher watcher) {
  if (std::error_code error;
      std::filesystem::equivalent(input, output, error)) {
    return Invalid("the input and the output are the same file");
  }
  AG_RETURN_IF_ERROR(ClearLeftovers(output));
  AG_ASSIGN_OR_RETURN(const Path directory, CheckCanSave(output));
  if (IsBareFile(output)) options.indexes = Indexes::kOut;
  const uint64_t bytes = memory.value_or(MemoryLimit() / 4 * 3);
  const MemoryBudget budget(bytes, directory);
  // Limit the threads by memory, since each has its own buffers for a block of
  // text and for sorting a bucket of edges.
  constexpr uint64_t kBytesPerThread = 64 << 20;
  Job job(std::clamp<uint64_t>(bytes / kBytesPerThread, 1, AvailableCores()),
          std::move(watcher));
  AG_ASSIGN_OR_RETURN(Imported imported, Import(input, options, job));
  job.Begin("writing", imported.graph.bytes());
  ProgressFileSystem files(job, UnfinishedMarker(output));
  AG_RETURN_IF_ERROR(
      SaveGraph(output, {std::move(imported.graph)}, options.indexes, files));
  return std::move(imported.summary);
}

}  // namespace aethergraph
