#include "engine/store/store.h"

#include <new>
#include <tuple>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/graph/edge_input.h"
#include "engine/memory/memory.h"
#include "engine/store/flatten.h"
#include "engine/store/incoming_copy.h"
#include "engine/store/recovery.h"

namespace aethergraph {
namespace {

absl::Status CreateEmpty(const Path& directory, const LiveOptions& options) {
  const Array none = {DType::kInt64, {0}, {}};
  AG_ASSIGN_OR_RETURN(Topology::Parts edges, IndexEdges(0, 0, none, none));
  AG_ASSIGN_OR_RETURN(StaticGraph graph,
                      StaticGraph::Homogeneous(std::move(edges)));
  graph.set_shard(options.read.shard);
  return ReplaceGeneration(*options.files, directory, {std::move(graph)},
                           options.indexes.value_or(Indexes::kBoth));
}

// Syncs the last frame of the log again, because the previous writer may have
// died or failed between writing that frame and syncing it.
absl::Status SyncLogTail(const MappedFile& log, const Recovered& state,
                         const LiveOptions& options) {
  const uint64_t begin = state.tail.last_frame;
  const uint64_t end = state.last_frame_end;
  if (end < log.bytes.size()) {
    options.warn(absl::StrCat(log.path.native(), ": dropped ",
                              log.bytes.size() - end, " bytes from offset ",
                              end, " on, which are not a whole frame"));
  }
  return options.files->Resync(log.path, begin,
                               log.bytes.bytes().subspan(begin, end - begin));
}

}  // namespace

Store::Store(StoredGraph stored)
    : receipts_(std::make_shared<Receipts>(stored.receipts)) {
  clock_.Publish(stored.epoch, std::make_unique<const Snapshot>(
                                   std::move(stored.graph), stored.epoch,
                                   std::move(stored.cursors)));
}

std::shared_ptr<Store> Store::Unfinished(StoredGraph stored) {
  ForgetLineage(stored.cursors);
  auto store = std::make_shared<Store>(std::move(stored));
  store->unfinished_ = true;
  return store;
}

void Store::Finish() const {
  // The lock waits for any SetAttribute that has chosen to keep the epoch, so
  // that the caller never sees the contents from before it.
  const MutexLock lock(mutex_);
  unfinished_ = false;
}

Store::~Store() {
  // A forked child has no checkpoint thread to join.
  if (home_.forked()) std::ignore = new (std::nothrow) auto(std::move(writer_));
}

absl::StatusOr<std::shared_ptr<Store>> Store::Load(
    const Path& path, const ReadOptions& options,
    std::optional<Indexes> indexes, const Residents& residents) {
  // A shard's resident tables and its tags would each be a second copy.
  ReadOptions in_place = options;
  in_place.copies_own_rows = false;
  AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                      LoadGraph(path, residents ? in_place : options));
  const std::vector<MappedFile> logs = contents.logs;
  AG_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                      Static(std::move(contents), indexes, residents));
  if (!options.shard.whole() && IdentityIn(store->Pin()->cursors()) == 0) {
    AG_ASSIGN_OR_RETURN(store->fingerprint_, IsBareFile(path)
                                                 ? FingerprintOfBareFile(path)
                                                 : Fingerprint(path, logs));
  }
  if (std::error_code error; !IsBareFile(path)) {
    store->tags_ = Tags::InDirectory(FileSystem::Real(),
                                     std::filesystem::absolute(path, error),
                                     in_place, indexes);
  }
  return store;
}

absl::StatusOr<std::shared_ptr<Store>> Store::LoadTag(
    const Path& directory, const std::string& name, const ReadOptions& options,
    std::optional<Indexes> indexes) {
  if (IsBareFile(directory)) return NoSuchTag(name);
  AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                      ReadTag(directory, name, options));
  return Static(std::move(contents), indexes, nullptr);
}

absl::StatusOr<std::shared_ptr<Store>> Store::Static(
    DirectoryContents contents, std::optional<Indexes> indexes,
    const Residents& residents) {
  std::shared_ptr<Store> store = absl::WrapUnique(new Store(Unpublished()));
  AG_ASSIGN_OR_RETURN(
      store->receipts_,
      PublishStored(std::move(contents), indexes, residents, store->clock_));
  return store;
}

absl::StatusOr<std::shared_ptr<Store>> Store::InMemory(
    const StoredGraph& base, const LiveOptions& options) {
  const Indexes indexes = options.indexes.value_or(Indexes::kBoth);
  DirectoryContents contents = {.stored = base};
  ForgetLineage(contents.stored.cursors);
  AG_RETURN_IF_ERROR(contents.stored.graph.SortByNeighbor(indexes));
  AG_ASSIGN_OR_RETURN(Recovered state,
                      Recover(contents, indexes, options.residents));
  return Live(std::move(state), nullptr, options);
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
  AG_RETURN_IF_ERROR(FinishInstalling(*options.files, directory));
  if (!IsDataDirectory(directory)) {
    AG_RETURN_IF_ERROR(options.files->SyncDirectory(directory.parent_path()));
    AG_RETURN_IF_ERROR(CreateEmpty(directory, options));
  }
  AG_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(directory));
  AG_RETURN_IF_ERROR(
      CheckHolds(directory, manifest.schema.shard, options.read.shard));
  // The offsets are always checked. Damage in them could otherwise keep a write
  // from being applied after it has been logged.
  if (options.read.validation == Validation::kHeaderOnly) {
    options.read.validation = Validation::kOffsetsOnly;
  }
  AG_ASSIGN_OR_RETURN(const DirectoryContents contents,
                      ReadDataDirectory(directory, options.read));
  AG_ASSIGN_OR_RETURN(
      Recovered state,
      Recover(contents, options.indexes, options.residents,
              options.may_follow ? std::optional<uint64_t>(0) : std::nullopt));
  if (Lineage& lineage = state.lineage; lineage.runs.empty()) {
    AG_ASSIGN_OR_RETURN(lineage.runs[lineage.epoch],
                        Fingerprint(directory, contents.logs));
  }
  if (!contents.logs.empty()) {
    AG_RETURN_IF_ERROR(SyncLogTail(contents.logs.back(), state, options));
  }
  auto log =
      std::make_unique<WriteLog>(*options.files, directory, std::move(lock),
                                 state.tail, options.keep_log_bytes);
  return Live(std::move(state), std::move(log), std::move(options),
              contents.stored.files);
}

std::shared_ptr<Store> Store::Live(LiveState state,
                                   std::unique_ptr<WriteLog> log,
                                   LiveOptions options,
                                   StoredFiles base_files) {
  std::shared_ptr<Store> store = absl::WrapUnique(new Store(Unpublished()));
  store->live_ = true;
  if (const Lineage& lineage = state.lineage; !lineage.runs.empty()) {
    store->fingerprint_ = lineage.runs.begin()->second;
  }
  store->receipts_ = state.receipts;
  if (log != nullptr) {
    store->directory_ = log->directory();
    store->tags_ = Tags::InDirectory(*options.files, log->directory(),
                                     options.read, state.draft.indexes());
  }
  const MutexLock lock(store->mutex_);
  store->writer_ = std::make_shared<Writer>(
      store->clock_, *store->tags_, std::move(state), std::move(log),
      std::move(options), std::move(base_files));
  return store;
}

Lineage Store::LineageOf(const Snapshot& snapshot) const {
  Lineage lineage = Lineage::Of(snapshot.cursors(), snapshot.epoch());
  if (lineage.runs.empty()) lineage.runs[lineage.epoch] = fingerprint_;
  return lineage;
}

absl::StatusOr<std::shared_ptr<Writer>> Store::writer() {
  if (!live_) return absl::FailedPreconditionError("the graph is read-only");
  if (home_.forked()) {
    return absl::FailedPreconditionError(
        "a forked child cannot write its parent's graph: write through a "
        "daemon instead");
  }
  const MutexLock lock(mutex_);
  if (writer_ == nullptr) {
    return absl::FailedPreconditionError("the graph has been closed");
  }
  return writer_;
}

absl::StatusOr<WriteResult> Store::Write(const WriteBatch& batch) {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->Write(batch);
}

absl::StatusOr<WriteResult> Store::WriteInTurn(MakeBatch make) {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->WriteInTurn(make);
}

absl::Status Store::Checkpoint() {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->Checkpoint();
}

absl::Status Store::Compact() {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->Compact();
}

absl::Status Store::Purge() {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->Purge();
}

absl::StatusOr<uint64_t> Store::AddTag(const std::string& name) {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->AddTag(name);
}

absl::Status Store::DropTag(const std::string& name) {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> open, writer());
  return open->DropTag(name);
}

absl::StatusOr<Buffer> Store::AllocateRows(size_t size) const {
  if (directory_.empty()) return Allocate(size);
  return MemoryBudget(MemoryLimit() / 4, directory_)
      .Allocate(size, Access::kStreamed);
}

void Store::Close() {
  if (home_.forked()) return;
  const MutexLock lock(mutex_);
  writer_.reset();
}

absl::Status Store::SetAttribute(TypeId type, const std::string& name,
                                 const Array& values) {
  return ChangeStatic([&](StaticGraph& graph) {
    AG_RETURN_IF_ERROR(
        CheckNewName(AddAttribute{type, {.name = name}}, graph.schema()));
    return graph.SetAttribute(type, name, values);
  });
}

absl::Status Store::AddNodeType(const std::string& name, uint64_t count) {
  AG_RETURN_IF_ERROR(CheckName(name));
  return ChangeStatic(
      [&](StaticGraph& graph) { return graph.AddNodeType(name, count); });
}

absl::Status Store::ChangeStatic(
    absl::FunctionRef<absl::Status(StaticGraph&)> change) {
  if (live_) {
    return absl::FailedPreconditionError("a live graph changes only by writes");
  }
  const MutexLock lock(mutex_);
  const uint64_t epoch = clock_.Pin()->epoch() + (unfinished_ ? 0 : 1);
  Cursors cursors = clock_.Pin()->cursors();
  ForgetLineage(cursors);
  AG_ASSIGN_OR_RETURN(StaticGraph graph, aethergraph::Flatten(*clock_.Pin()));
  AG_RETURN_IF_ERROR(change(graph));
  clock_.Publish(epoch, std::make_unique<const Snapshot>(
                            std::move(graph), epoch, std::move(cursors)));
  return absl::OkStatus();
}

absl::StatusOr<StoredGraph> Store::Flatten() const {
  return Flatten(*Pin(), DropRows::kIfMany);
}

absl::StatusOr<StoredGraph> Store::Flatten(const Snapshot& snapshot,
                                           DropRows drop) const {
  AG_ASSIGN_OR_RETURN(StaticGraph graph, aethergraph::Flatten(snapshot, drop));
  return StoredGraph{std::move(graph), snapshot.epoch(),
                     receipts_->ToStored(snapshot.epoch()), snapshot.cursors()};
}

absl::Status Store::BackUp(size_t piece_bytes, FileSink sink) const {
  return directory_.empty() ? BackUp(*Pin(), piece_bytes, sink)
                            : ReadBackup(directory_, piece_bytes, sink);
}

absl::Status Store::BackUp(const Snapshot& snapshot, size_t piece_bytes,
                           FileSink sink) const {
  AG_RETURN_IF_ERROR(snapshot.schema().shard.CheckWhole("be backed up"));
  std::optional<MemoryBudget> budget;
  if (!directory_.empty()) {
    budget.emplace(MemoryToFlatten(snapshot), directory_);
  }
  AG_ASSIGN_OR_RETURN(const StoredGraph stored,
                      Flatten(snapshot, DropRows::kAlways));
  return ReadBackup(stored, piece_bytes, sink);
}

absl::Status Store::Save(const Path& path, Indexes indexes) const {
  AG_ASSIGN_OR_RETURN(const Path directory, CheckCanSave(path));
  const MemoryBudget budget(MemoryToFlatten(*Pin()), directory);
  AG_ASSIGN_OR_RETURN(const StoredGraph stored, Flatten());
  return SaveGraph(path, stored, indexes);
}

}  // namespace aethergraph
