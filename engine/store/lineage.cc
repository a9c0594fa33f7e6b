#include "engine/store/lineage.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/os/mapping.h"

namespace aethergraph {
namespace {

constexpr std::string_view kPrefix = "lineage/";
constexpr std::string_view kRunPrefix = "lineage/run/";
constexpr char kIdentityCursor[] = "lineage/identity";

// The bit of a run's id that is set if it was made in a cluster.
constexpr uint64_t kInCluster = 1;

std::string RunCursor(uint64_t first_epoch) {
  return absl::StrCat(kRunPrefix, first_epoch);
}

// Returns the id of the run that `epoch` is in, or nullopt if it is forgotten.
std::optional<uint64_t> RunAt(const Lineage& lineage, uint64_t epoch) {
  const auto next = lineage.runs.upper_bound(epoch);
  if (next == lineage.runs.begin()) return std::nullopt;
  return std::prev(next)->second;
}

}  // namespace

Lineage Lineage::Of(const Cursors& cursors, uint64_t epoch) {
  Lineage lineage = {.epoch = epoch};
  for (const auto& [name, position] : cursors) lineage.Move({name, position});
  return lineage;
}

void Lineage::Extend(const WriteBatch& batch) {
  ++epoch;
  for (const CursorMove& cursor : batch.cursors) Move(cursor);
}

void Lineage::Move(const CursorMove& cursor) {
  std::string_view name = cursor.name;
  uint64_t first_epoch = 0;
  if (name == kIdentityCursor) identity = cursor.position.value_or(0);
  if (!absl::ConsumePrefix(&name, kRunPrefix) ||
      !absl::SimpleAtoi(name, &first_epoch)) {
    return;
  }
  if (cursor.position) {
    runs[first_epoch] = *cursor.position;
  } else {
    runs.erase(first_epoch);
  }
}

bool Lineage::Contains(const Lineage& copy) const {
  const std::optional<uint64_t> run = RunAt(copy, copy.epoch);
  return (copy.identity == 0 || copy.identity == identity) &&
         copy.epoch <= epoch && run && run == RunAt(*this, copy.epoch);
}

bool Lineage::InCluster() const {
  return (RunAt(*this, epoch).value_or(0) & kInCluster) != 0;
}

std::vector<CursorMove> Lineage::Found(uint64_t new_identity) const {
  std::vector<CursorMove> cursors = {{kIdentityCursor, new_identity}};
  for (const auto& [first_epoch, id] : runs) {
    cursors.push_back({RunCursor(first_epoch), id});
  }
  return cursors;
}

std::vector<CursorMove> Lineage::StartRun(bool in_cluster) const {
  std::vector<CursorMove> cursors;
  if (identity == 0) cursors = Found(NewIdentity());
  if (runs.size() >= kMaxRuns) {
    cursors.push_back({RunCursor(runs.begin()->first), std::nullopt});
  }
  const uint64_t id = Unpredictable() & ~kInCluster;
  cursors.push_back({RunCursor(epoch + 1), in_cluster ? id | kInCluster : id});
  return cursors;
}

uint64_t NewIdentity() { return std::max<uint64_t>(Unpredictable(), 1); }

uint64_t IdentityIn(const Cursors& cursors) {
  const auto found = cursors.find(kIdentityCursor);
  return found == cursors.end() ? 0 : found->second;
}

void ForgetLineage(Cursors& cursors) {
  std::erase_if(cursors, [](const auto& cursor) {
    return cursor.first.starts_with(kPrefix);
  });
}

absl::StatusOr<uint64_t> Fingerprint(const Path& directory,
                                     const std::vector<MappedFile>& logs) {
  AG_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(directory));
  uint64_t hash = manifest.epoch;
  const auto add = [&](uint64_t value) { hash = Random(hash ^ value).Next(); };
  for (const TypeId type : manifest.schema.types()) {
    add(manifest.schema[type].count);
    add(Crc32c(std::as_bytes(std::span(manifest.schema[type].name))));
  }
  for (const auto& [type, columns] : manifest.columns) {
    for (const Manifest::Column& column : columns) add(column.checksum);
  }
  for (const auto& [type, map] : manifest.id_maps) add(map.ids.checksum);
  for (const Manifest::Edges& edges : manifest.edges) {
    for (const Manifest::Index* index : {&edges.in, &edges.out}) {
      if (index->file.empty()) continue;
      // The checksum of an index is in its own header.
      constexpr size_t kHeaderBytes = 32;
      AG_ASSIGN_OR_RETURN(const Buffer file, MapFile(directory / index->file));
      add(Crc32c(file.bytes().first(std::min(file.size(), kHeaderBytes))));
      add(index->edge_ids.checksum);
    }
  }
  for (const MappedFile& log : logs) add(Crc32cInPassing(log.bytes));
  return hash & ~kInCluster;
}

absl::StatusOr<uint64_t> FingerprintOfBareFile(const Path& path) {
  AG_ASSIGN_OR_RETURN(const Buffer file, At(path.native(), MapFile(path)));
  const size_t size = std::min(file.size(), size_t{1} << 20);
  const uint64_t ends = uint64_t{Crc32c(file.bytes().first(size))} << 32 |
                        Crc32c(file.bytes().last(size));
  return Random(ends ^ file.size()).Next() & ~kInCluster;
}

}  // namespace aethergraph
