#include "engine/store/tags.h"

#include <algorithm>
#include <utility>

#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/memory/memory.h"
#include "engine/store/flatten.h"
#include "engine/store/recovery.h"

namespace aethergraph {
namespace {

class PinnedTags final : public Tags {
 public:
  absl::StatusOr<TagEpochs> List() override {
    const MutexLock lock(mutex_);
    TagEpochs epochs;
    for (const auto& [name, pin] : pins_) epochs[name] = pin->epoch();
    return epochs;
  }

  absl::StatusOr<PinnedSnapshot> Pin(const std::string& name) override {
    const MutexLock lock(mutex_);
    if (!pins_.contains(name)) return NoSuchTag(name);
    return pins_.at(name);
  }

  absl::Status Add(const std::string& name, const PinnedSnapshot& snapshot,
                   uint64_t) override {
    const MutexLock lock(mutex_);
    pins_.emplace(name, snapshot);
    return absl::OkStatus();
  }

  absl::Status Drop(const std::string& name) override {
    const MutexLock lock(mutex_);
    return pins_.erase(name) == 1 ? absl::OkStatus() : NoSuchTag(name);
  }

  absl::Status Purge() override { return absl::OkStatus(); }

 private:
  Mutex mutex_;
  std::map<std::string, PinnedSnapshot> pins_ ABSL_GUARDED_BY(mutex_);
};

// Whether the tag's files may hold more than its epoch shows: logs, or the rows
// of deleted edges.
bool MayHaveRemains(const Manifest::Tag& tag) {
  return tag.base->first_log < tag.end_log || !tag.base->changes.file.empty() ||
         std::ranges::any_of(
             tag.base->schema.edge_types,
             [](const EdgeTypeInfo& type) {
               return !type.attributes.empty() && type.ids.bound > type.count;
             });
}

class StoredTags final : public Tags {
 public:
  StoredTags(FileSystem& files, Path directory, ReadOptions options,
             std::optional<Indexes> indexes)
      : files_(files),
        directory_(std::move(directory)),
        options_(std::move(options)),
        indexes_(indexes) {}

  absl::StatusOr<TagEpochs> List() override {
    AG_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(directory_));
    TagEpochs epochs;
    for (const auto& [name, tag] : manifest.tags) epochs[name] = tag.epoch;
    return epochs;
  }

  absl::StatusOr<PinnedSnapshot> Pin(const std::string& name) override {
    // The lock is held while the tag is opened, so that trainers who start at
    // the same moment share one copy.
    const MutexLock lock(mutex_);
    std::erase_if(open_,
                  [](const auto& entry) { return entry.second.expired(); });
    AG_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(directory_));
    if (!manifest.tags.contains(name)) return NoSuchTag(name);
    std::shared_ptr<Clock> clock = open_[manifest.tags.at(name).epoch].lock();
    if (clock == nullptr) {
      AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                          ReadTag(directory_, name, options_));
      clock = std::make_shared<Clock>();
      AG_RETURN_IF_ERROR(
          At("tag " + Quote(name),
             PublishStored(std::move(contents), indexes_, nullptr, *clock)
                 .status()));
      open_[clock->Pin()->epoch()] = clock;
    }
    return PinnedSnapshot(clock->Pin(), clock);
  }

  absl::Status Add(const std::string& name, const PinnedSnapshot& snapshot,
                   uint64_t end_log) override {
    return UpdateManifest(files_, directory_, [&](Manifest& manifest) {
      manifest.tags[name] = {snapshot->epoch(), end_log,
                             manifest.AsBaseOfTag()};
      return absl::OkStatus();
    });
  }

  absl::Status Drop(const std::string& name) override {
    return UpdateManifest(files_, directory_, [&](Manifest& manifest) {
      return manifest.tags.erase(name) == 1 ? absl::OkStatus()
                                            : NoSuchTag(name);
    });
  }

  absl::Status Purge() override {
    AG_ASSIGN_OR_RETURN(const Manifest before, ReadManifest(directory_));
    std::map<uint64_t, std::string> to_rewrite;  // One name for each epoch.
    for (const auto& [name, tag] : before.tags) {
      if (MayHaveRemains(tag)) to_rewrite[tag.epoch] = name;
    }
    for (const auto& [epoch, name] : to_rewrite) {
      AG_RETURN_IF_ERROR(
          UpdateManifest(files_, directory_, [&](Manifest& manifest) {
            AG_ASSIGN_OR_RETURN(const auto base, CleanBase(name, manifest));
            for (auto& [other, tag] : manifest.tags) {
              if (tag.epoch == epoch) tag = {epoch, base->first_log, base};
            }
            return absl::OkStatus();
          }));
    }
    return DeleteUnusedFiles(files_, directory_);
  }

 private:
  using Clock = EpochClock<Snapshot>;

  // Returns a generation that has the tag's epoch and nothing else. It is the
  // newest one if that has the same epoch, and is otherwise written now.
  absl::StatusOr<std::shared_ptr<const Manifest>> CleanBase(
      const std::string& name, const Manifest& manifest) {
    if (manifest.tags.at(name).epoch == manifest.epoch) {
      return manifest.AsBaseOfTag();
    }
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot, Pin(name));
    const MemoryBudget budget(MemoryToFlatten(*snapshot), directory_);
    StoredGraph stored = {.epoch = snapshot->epoch(),
                          .cursors = snapshot->cursors()};
    AG_ASSIGN_OR_RETURN(stored.graph, Flatten(*snapshot, DropRows::kAlways));
    AG_ASSIGN_OR_RETURN(
        const Manifest written,
        WriteGeneration(files_, directory_, manifest.generation, stored,
                        indexes_.value_or(Indexes::kBoth)));
    return written.AsBaseOfTag();
  }

  FileSystem& files_;
  const Path directory_;
  const ReadOptions options_;
  const std::optional<Indexes> indexes_;

  Mutex mutex_;
  // The tags that are pinned now, by epoch.
  std::map<uint64_t, std::weak_ptr<Clock>> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Tags> Tags::InMemory() {
  return std::make_unique<PinnedTags>();
}

std::unique_ptr<Tags> Tags::InDirectory(FileSystem& files, Path directory,
                                        ReadOptions options,
                                        std::optional<Indexes> indexes) {
  return std::make_unique<StoredTags>(files, std::move(directory),
                                      std::move(options), indexes);
}

}  // namespace aethergraph
