// Fuzzes the files that a graph is stored in.

#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "engine/formats/coding.h"
#include "engine/formats/column_file.h"
#include "engine/import/formats/agwal.h"
#include "engine/import/formats/npy.h"
#include "engine/memory/memory.h"
#include "engine/store/recovery.h"
#include "engine/store/shard_backup.h"
#include "engine/store/shard_log.h"
#include "server/ingest/kafka_progress.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

constexpr Shard kShard = {1, 2};

// Into the heap, where ASan sees a read past the end.
ReadOptions InMemory(Validation validation, Shard shard = {}) {
  return {
      .storage = Storage::kMemory, .validation = validation, .shard = shard};
}

void LoadAndExercise(const Path& path, Shard shard = {}) {
  for (const auto validation : {Validation::kHeaderOnly, Validation::kFull}) {
    const auto store = Store::Load(path, InMemory(validation, shard));
    if (!store.ok()) continue;
    Exercise(*(*store)->Pin());
    TopicProgress::Load((*store)->Pin()->cursors(), "topic");
    for (const auto& tag : (*store)->ListTags().value_or(TagEpochs())) {
      const absl::StatusOr<PinnedSnapshot> pin = (*store)->PinTag(tag.first);
      if (pin.ok()) Exercise(**pin);
    }
  }
}

uint32_t ChecksumOf(std::string_view bytes) {
  return Crc32c(std::as_bytes(std::span(bytes)));
}

uint64_t SizeAt(const std::string& bytes, size_t offset) {
  uint64_t size = 0;
  std::memcpy(&size, &bytes[offset], sizeof(size));
  return size;
}

void PutChecksum(std::string& bytes, size_t offset, uint32_t checksum) {
  std::memcpy(&bytes[offset], &checksum, sizeof(checksum));
}

// Makes the last four bytes of a range the checksum of those before them.
void SealRange(std::string& bytes, size_t start, uint64_t size) {
  if (size < 4 || size > bytes.size() - start) return;
  PutChecksum(bytes, start + size - 4,
              ChecksumOf(std::string_view(bytes).substr(start, size - 4)));
}

// The manifests of tags lie inside, each after its size.
void SealManifest(std::string& bytes) {
  for (size_t at = 8; (at = bytes.find("AETHMANI", at)) != bytes.npos; ++at) {
    SealRange(bytes, at, SizeAt(bytes, at - 8));
  }
  SealRange(bytes, 0, bytes.size());
}

// docs/formats.md has the layout.
void SealLog(std::string& bytes) {
  constexpr size_t kHeaderBytes = 24;
  constexpr size_t kFrameHeaderBytes = 16;
  SealRange(bytes, 0, kHeaderBytes);
  for (size_t at = kHeaderBytes; at + kFrameHeaderBytes <= bytes.size();) {
    const uint64_t size = SizeAt(bytes, at);
    const std::string_view payload =
        std::string_view(bytes).substr(at + kFrameHeaderBytes, size);
    const uint64_t fields[] = {at, size, ChecksumOf(payload)};
    PutChecksum(bytes, at + 8, fields[2]);
    PutChecksum(bytes, at + 12, Crc32c(std::as_bytes(std::span(fields))));
    at += kFrameHeaderBytes + RoundUp(payload.size(), 8);
  }
}

// Replaces a file of a directory, and every checksum that covers it.
void ReplaceFile(const Path& directory, const std::string& name,
                 std::string bytes) {
  if (name == kManifestFile) SealManifest(bytes);
  if (name.contains("log")) SealLog(bytes);
  const Path path = WriteBytes(directory / name, bytes);
  if (!name.ends_with(".col") && !name.ends_with(".log")) return;
  const auto column = ParseColumnFile(Must(ReadFile(path, Storage::kMemory)));
  const uint32_t checksum =
      column.ok() ? Crc32c(column->data.bytes()) : ChecksumOf(bytes);
  std::string manifest = ReadBytes(directory / kManifestFile);
  for (size_t at = 0; (at = manifest.find(name, at)) != manifest.npos; ++at) {
    PutChecksum(manifest, at + name.size(), checksum);
  }
  ReplaceFile(directory, kManifestFile, manifest);
}

LiveOptions LiveWith(Shard shard) {
  return {.read = InMemory(Validation::kFull, shard),
          .auto_checkpoint = false,
          .may_follow = true};
}

// Does what a new follower does with its primary's files.
void CopyAndExercise(const Path& primary, const Path& follower, Shard shard) {
  const std::shared_ptr<Store> store =
      Must(Store::Open(follower, LiveWith(shard)));
  const std::shared_ptr<Writer> writer = Must(store->writer());
  CHECK_OK(writer->KeepLog(0));
  const auto read = [&](FileSink sink) {
    return shard.whole() ? ReadBackup(primary, 100, sink)
                         : ReadShardBackup(primary, shard, 100, sink);
  };
  writer->ReplaceWithCopy(read, /*disposable=*/true).IgnoreError();
  Exercise(*store->Pin());
}

void PurgeAndExercise(const Path& directory, Shard shard) {
  const auto store = Store::Open(directory, LiveWith(shard));
  if (!store.ok() || !IsSmall((*store)->schema())) return;
  (*store)->Checkpoint().IgnoreError();
  (*store)->Purge().IgnoreError();
  Exercise(*(*store)->Pin());
}

void RecoverAndExercise(DirectoryContents contents, RowSpan frame) {
  const TempDir temp;
  CHECK_OK(Must(LogWriter::Create(FileSystem::Real(), temp / "log",
                                  contents.stored.epoch + 1, kNewestLogVersion))
               .Commit({{frame}}));
  contents.logs = {{"log", Must(ReadFile(temp / "log", Storage::kMemory))}};
  absl::StatusOr<Recovered> state = Recover(contents, std::nullopt, nullptr);
  if (state.ok()) Exercise(state->draft.state());
}

}  // namespace

void FuzzGraphFile(std::string_view bytes) {
  const TempDir temp;
  const Path path = WriteBytes(temp / "graph.bin", bytes);
  LoadAndExercise(path);
}

void FuzzFeatureFile(std::string_view bytes) {
  const TempDir temp;
  const Path path = WriteBytes(temp / "x", bytes);
  for (const auto& array : {ReadColumnFile(path, InMemory(Validation::kFull)),
                            ReadNpy(Must(ReadFile(path, Storage::kMemory)))}) {
    if (array.ok()) Touch(*array);
  }
}

// A byte chooses what to do. Then come the path of a file in one of the
// directories under "stored", a line feed, and new contents for that file.
void FuzzDirectory(std::string_view bytes) {
  const unsigned choice = TakeChoice(bytes);
  const auto [name, contents] = std::pair<std::string_view, std::string_view>(
      absl::StrSplit(bytes, absl::MaxSplits('\n', 1)));
  const Path file = FixturePath().parent_path() / "stored" / name;
  if (std::error_code error; name.starts_with('/') || name.contains("..") ||
                             name.contains('\0') ||
                             !std::filesystem::is_regular_file(file, error)) {
    return;
  }
  const TempDir temp;
  const Path graph = temp / "graph";
  std::filesystem::copy(file.parent_path(), graph);
  const Shard stored = Must(ReadManifest(graph)).schema.shard;
  ReplaceFile(graph, file.filename(), std::string(contents));
  const Shard shard = choice & 1 ? kShard : stored;
  switch (choice / 2 % 3) {
    case 0:
      return LoadAndExercise(graph, shard);
    case 1:
      return CopyAndExercise(graph, temp / "follower", shard);
    default:
      return PurgeAndExercise(graph, stored);
  }
}

// As a whole log of either kind, and as the contents of a frame, for the whole
// graph and for a shard.
void FuzzLog(std::string_view bytes) {
  const TempDir temp;
  const Path path = WriteBytes(temp / "raw", bytes);
  const Buffer raw = Must(ReadFile(path, Storage::kMemory));
  ReadLog(raw).IgnoreError();
  ReadAgwal(path, 16).IgnoreError();
  RecoverAndExercise(Fixture(), raw.bytes());

  Schema schema = Fixture().stored.graph.schema();
  schema.shard = kShard;
  FrameForShard(raw, schema).IgnoreError();
}

}  // namespace aethergraph
