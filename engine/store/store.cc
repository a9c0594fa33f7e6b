#include "engine/store/store.h"

#include <mutex>
#include <utility>

#include "engine/base/process.h"
#include "engine/base/status.h"

namespace aethergraph {

Store::Store(StoredGraph stored)
    : newest_(std::make_shared<const Snapshot>(std::move(stored.graph),
                                               stored.epoch)) {}

absl::StatusOr<std::shared_ptr<Store>> Store::Load(const Path& path,
                                                   const ReadOptions& options) {
  AG_ASSIGN_OR_RETURN(StoredGraph stored, LoadGraph(path, options));
  return std::make_shared<Store>(std::move(stored));
}

std::shared_ptr<const Snapshot> Store::Pin() const {
  const std::scoped_lock lock(ForkSafeMutex<Store>());
  return newest_;
}

absl::Status Store::SetAttribute(TypeId type, const std::string& name,
                                 const Array& values) {
  while (true) {
    const std::shared_ptr<const Snapshot> old = Pin();
    StaticGraph graph = old->base();
    AG_RETURN_IF_ERROR(graph.SetAttribute(type, name, values));
    const std::scoped_lock lock(ForkSafeMutex<Store>());
    if (newest_ != old) continue;  // Another thread got there first.
    newest_ = std::make_shared<const Snapshot>(std::move(graph), old->epoch());
    return absl::OkStatus();
  }
}

absl::Status Store::Save(const Path& path, Indexes indexes) const {
  const std::shared_ptr<const Snapshot> snapshot = Pin();
  return SaveGraph(path, {snapshot->base(), snapshot->epoch()}, indexes);
}

}  // namespace aethergraph
