#include "engine/store/store.h"

#include <new>
#include <tuple>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/graph/edge_input.h"
#include "engine/memory/memory.h"
#include "engine/store/flatten.h"
#include "engine/store/recovery.h"

namespace aethergraph {
namespace {

absl::Status CreateEmpty(const Path& directory, const LiveOptions& options) {
  const Array none = {DType::kInt64, {0}, {}};
  AG_ASSIGN_OR_RETURN(Topology::Parts edges, IndexEdges(0, 0, none, none));
  AG_ASSIGN_OR_RETURN(StaticGraph graph,
                      StaticGraph::Homogeneous(std::move(edges)));
  return ReplaceGeneration(*options.files, directory, {std::move(graph)},
                           options.indexes.value_or(Indexes::kBoth));
}

// The last writer may have died, or failed, between a frame and its sync.
absl::Status SettleTail(const MappedFile& log, const Recovered& state,
                        const LiveOptions& options) {
  const auto [begin, end] = state.last_frame;
  if (end < log.bytes.size()) {
    options.warn(absl::StrCat(log.path.native(), ": dropped ",
                              log.bytes.size() - end, " bytes from offset ",
                              end, " on, which are not a whole frame"));
  }
  return options.files->Resync(log.path, begin,
                               log.bytes.bytes().subspan(begin, end - begin));
}

}  // namespace

Store::Store(StoredGraph stored) : receipts_(std::move(stored.receipts)) {
  clock_.Publish(stored.epoch, std::make_unique<const Snapshot>(
                                   std::move(stored.graph), stored.epoch,
                                   std::move(stored.cursors)));
}

Store::~Store() {
  // A forked child has no checkpoint thread to join.
  if (home_.forked()) std::ignore = new (std::nothrow) auto(std::move(writer_));
}

absl::StatusOr<std::shared_ptr<Store>> Store::Load(
    const Path& path, const ReadOptions& options,
    std::optional<Indexes> indexes, const Residents& residents) {
  AG_ASSIGN_OR_RETURN(DirectoryContents contents, LoadGraph(path, options));
  if (contents.logs.empty() && !residents) {
    return std::make_shared<Store>(std::move(contents.stored));
  }
  AG_ASSIGN_OR_RETURN(Recovered state, Recover(contents, indexes, residents));
  std::shared_ptr<Store> store = absl::WrapUnique(new Store(Unpublished()));
  store->receipts_ = state.receipts.ToStored();
  state.draft.Publish(store->clock_);
  return store;
}

absl::StatusOr<std::shared_ptr<Store>> Store::InMemory(
    const StoredGraph& base, const LiveOptions& options) {
  AG_ASSIGN_OR_RETURN(
      Recovered state,
      Recover({.stored = base}, options.indexes.value_or(Indexes::kBoth),
              options.residents));
  return Live(std::move(state), std::nullopt, options);
}

absl::StatusOr<std::shared_ptr<Store>> Store::Open(const Path& path,
                                                   LiveOptions options) {
  if (IsBareFile(path)) {
    return Invalid(
        path.native(),
        " is a bare file, which is read-only; a live graph needs a directory");
  }
  std::error_code error;
  // Absolute, because the process may change its directory later.
  Path directory = std::filesystem::absolute(path, error).lexically_normal();
  if (!directory.has_filename()) directory = directory.parent_path();
  if (!std::filesystem::exists(directory, error)) {
    AG_RETURN_IF_ERROR(options.files->CreateDirectory(directory));
  }
  AG_ASSIGN_OR_RETURN(DirectoryLock lock, DirectoryLock::Acquire(directory));
  if (!IsDataDirectory(directory)) {
    AG_RETURN_IF_ERROR(options.files->SyncDirectory(directory.parent_path()));
    AG_RETURN_IF_ERROR(CreateEmpty(directory, options));
  }
  // A write must not be logged and then meet offsets that keep it from
  // applying.
  if (options.read.validation == Validation::kHeaderOnly) {
    options.read.validation = Validation::kOffsetsOnly;
  }
  AG_ASSIGN_OR_RETURN(const DirectoryContents contents,
                      ReadDataDirectory(directory, options.read));
  AG_ASSIGN_OR_RETURN(Recovered state,
                      Recover(contents, options.indexes, options.residents));
  if (!contents.logs.empty()) {
    AG_RETURN_IF_ERROR(SettleTail(contents.logs.back(), state, options));
  }
  return Live(std::move(state),
              Writer::Home{directory, std::move(lock), contents.next_log},
              std::move(options));
}

std::shared_ptr<Store> Store::Live(Recovered state,
                                   std::optional<Writer::Home> home,
                                   LiveOptions options) {
  std::shared_ptr<Store> store = absl::WrapUnique(new Store(Unpublished()));
  store->live_ = true;
  store->writer_ = std::make_shared<Writer>(
      store->clock_, std::move(state), std::move(home), std::move(options));
  return store;
}

absl::StatusOr<std::shared_ptr<Writer>> Store::writer() {
  if (!live_) return absl::FailedPreconditionError("the graph is read-only");
  if (home_.forked()) {
    return absl::FailedPreconditionError(
        "a forked child cannot write its parent's graph: write through a "
        "daemon instead");
  }
  const std::scoped_lock lock(mutex_);
  if (writer_ == nullptr) {
    return absl::FailedPreconditionError("the graph has been closed");
  }
  return writer_;
}

absl::StatusOr<WriteResult> Store::Write(const WriteBatch& batch) {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->Write(batch);
}

absl::Status Store::Checkpoint() {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->Checkpoint();
}

void Store::Close() {
  if (home_.forked()) return;
  const std::scoped_lock lock(mutex_);
  writer_.reset();
}

absl::Status Store::SetAttribute(TypeId type, const std::string& name,
                                 const Array& values) {
  if (live_) {
    return absl::FailedPreconditionError("a live graph changes only by writes");
  }
  const std::scoped_lock lock(mutex_);
  const uint64_t epoch = Pin()->epoch();
  AG_ASSIGN_OR_RETURN(StaticGraph graph, aethergraph::Flatten(*Pin()));
  AG_RETURN_IF_ERROR(graph.SetAttribute(type, name, values));
  clock_.Publish(epoch, std::make_unique<const Snapshot>(
                            std::move(graph), epoch, Pin()->cursors()));
  return absl::OkStatus();
}

absl::StatusOr<StoredGraph> Store::Flatten() const {
  const PinnedSnapshot snapshot = Pin();
  AG_ASSIGN_OR_RETURN(StaticGraph graph, aethergraph::Flatten(*snapshot));
  return StoredGraph{std::move(graph), snapshot->epoch(), receipts_,
                     snapshot->cursors()};
}

absl::Status Store::Save(const Path& path, Indexes indexes) const {
  AG_ASSIGN_OR_RETURN(const Path directory, CheckCanSave(path));
  const MemoryBudget budget(MemoryToFlatten(*Pin()), directory);
  AG_ASSIGN_OR_RETURN(const StoredGraph stored, Flatten());
  return SaveGraph(path, stored, indexes);
}

}  // namespace aethergraph
