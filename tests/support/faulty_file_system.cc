#include "tests/support/faulty_file_system.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"
#include "tests/support/testing.h"

namespace aethergraph {

class FaultyFileSystem::File final : public WritableFile {
 public:
  File(FaultyFileSystem& owner, std::unique_ptr<WritableFile> real,
       std::shared_ptr<Node> node)
      : owner_(owner), real_(std::move(real)), node_(std::move(node)) {}

  absl::Status Append(std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(owner_.mutex_);
    absl::Status status = owner_.Inject();
    if (!status.ok()) bytes = bytes.first(bytes.size() / 2);
    node_->bytes.append(reinterpret_cast<const char*>(bytes.data()),
                        bytes.size());
    status.Update(real_->Append(bytes));
    return status;
  }

  absl::Status Sync() override {
    const std::scoped_lock lock(owner_.mutex_);
    absl::Status status = owner_.Inject();
    node_->lost_unsynced |= !status.ok();
    if (!node_->lost_unsynced) node_->synced = node_->bytes.size();
    return status;
  }

 private:
  FaultyFileSystem& owner_;
  const std::unique_ptr<WritableFile> real_;
  const std::shared_ptr<Node> node_;
};

FaultyFileSystem::FaultyFileSystem(const Path& root)
    : root_path_(root), root_(Scan(root)) {}

void FaultyFileSystem::OnCall(std::function<int()> hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = std::move(hook);
}

void FaultyFileSystem::FailAfter(size_t skipped, int error) {
  OnCall([skipped, error, calls = size_t{0}]() mutable {
    return calls++ == skipped ? error : 0;
  });
}

bool FaultyFileSystem::failed() const {
  const std::scoped_lock lock(mutex_);
  return failed_;
}

void FaultyFileSystem::CrashTo(const Path& image, Random& random) const {
  const std::scoped_lock lock(mutex_);
  Restore(*root_, image, random);
}

absl::StatusOr<std::unique_ptr<WritableFile>> FaultyFileSystem::Create(
    const Path& path) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  AG_ASSIGN_OR_RETURN(auto real, FileSystem::Create(path));
  return std::make_unique<File>(*this, std::move(real),
                                EntryOf(path) = std::make_shared<Node>());
}

absl::Status FaultyFileSystem::CreateDirectory(const Path& path) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  AG_RETURN_IF_ERROR(FileSystem::CreateDirectory(path));
  EntryOf(path) = std::make_shared<Node>(Node{.is_directory = true});
  return absl::OkStatus();
}

absl::Status FaultyFileSystem::Rename(const Path& from, const Path& to) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  AG_RETURN_IF_ERROR(FileSystem::Rename(from, to));
  EntryOf(to) = std::exchange(EntryOf(from), nullptr);
  return absl::OkStatus();
}

absl::Status FaultyFileSystem::Link(const Path& file, const Path& name) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  AG_RETURN_IF_ERROR(FileSystem::Link(file, name));
  EntryOf(name) = EntryOf(file);
  return absl::OkStatus();
}

absl::Status FaultyFileSystem::Remove(const Path& path) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  EntryOf(path) = nullptr;
  return FileSystem::Remove(path);
}

absl::Status FaultyFileSystem::Resync(const Path& path, uint64_t offset,
                                      std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  Node& node = *EntryOf(path);
  CHECK(node.bytes.substr(offset, bytes.size()) ==
        std::string_view(reinterpret_cast<const char*>(bytes.data()),
                         bytes.size()));
  if (offset <= node.synced) {
    node.synced = std::max(node.synced, offset + bytes.size());
  }
  return absl::OkStatus();
}

absl::Status FaultyFileSystem::SyncDirectory(const Path& path) {
  const std::scoped_lock lock(mutex_);
  AG_RETURN_IF_ERROR(Inject());
  Find(path).synced_entries = Find(path).entries;
  return absl::OkStatus();
}

std::shared_ptr<FaultyFileSystem::Node> FaultyFileSystem::Scan(
    const Path& path) {
  auto node = std::make_shared<Node>(
      Node{.is_directory = std::filesystem::is_directory(path)});
  if (node->is_directory) {
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      node->entries[entry.path().filename()] = Scan(entry.path());
    }
  } else {
    node->bytes = ReadBytes(path);
  }
  node->synced = node->bytes.size();
  node->synced_entries = node->entries;
  return node;
}

void FaultyFileSystem::Restore(const Node& node, const Path& path,
                               Random& random) {
  if (!node.is_directory) {
    constexpr size_t kSector = 512;
    const size_t unsynced = node.bytes.size() - node.synced;
    std::string bytes = node.bytes.substr(
        0, node.synced + std::min(unsynced, random.Below(2 * unsynced + 1)));
    const uint64_t lost = random.Next();
    for (size_t i = node.synced; i < bytes.size(); ++i) {
      if (Substream(lost, i / kSector) % 4 == 0) bytes[i] = 0;
    }
    WriteBytes(path, bytes);
    return;
  }
  std::filesystem::create_directory(path);
  for (const auto& [name, current] :
       node.entries) {  // Removed names stay, as null.
    const auto synced = node.synced_entries.find(name);
    const auto old =
        synced == node.synced_entries.end() ? nullptr : synced->second;
    if (const auto chosen = random.Below(2) == 0 ? old : current) {
      Restore(*chosen, path / name, random);
    }
  }
}

FaultyFileSystem::Node& FaultyFileSystem::Find(const Path& path) const {
  return path == root_path_ ? *root_ : *EntryOf(path);
}

std::shared_ptr<FaultyFileSystem::Node>& FaultyFileSystem::EntryOf(
    const Path& path) const {
  return Find(path.parent_path()).entries[path.filename()];
}

absl::Status FaultyFileSystem::Inject() {
  const int error = hook_ ? hook_() : 0;
  failed_ |= error != 0;
  return absl::ErrnoToStatus(error, "injected");
}

}  // namespace aethergraph
