#include "engine/store/shard_backup.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/formats/column_file.h"
#include "engine/formats/data_directory.h"
#include "engine/formats/log_file.h"
#include "engine/formats/shard_column.h"
#include "engine/memory/memory.h"
#include "engine/store/shard_log.h"

namespace aethergraph {
namespace {

// Joins what is appended into pieces for a FileSink, and sums it.
class SentFile final : public WritableFile {
 public:
  SentFile(std::string name, size_t piece_bytes, FileSink sink)
      : name_(std::move(name)), piece_bytes_(piece_bytes), sink_(sink) {}

  absl::Status Append(std::span<const std::byte> bytes) override {
    checksum_ = Crc32c(bytes, checksum_);
    while (!bytes.empty()) {
      if (piece_.size() == piece_bytes_) AG_RETURN_IF_ERROR(Flush());
      const size_t size = std::min(bytes.size(), piece_bytes_ - piece_.size());
      piece_.append(AsText(bytes.first(size)));
      bytes = bytes.subspan(size);
    }
    return absl::OkStatus();
  }
  absl::Status Sync() override { return absl::OkStatus(); }

  absl::Status Flush() {
    absl::Status status = sink_(name_, std::as_bytes(std::span(piece_)));
    piece_.clear();
    return status;
  }

  // Returns the CRC32C of what was appended since the last call.
  uint32_t TakeChecksum() { return std::exchange(checksum_, 0); }

 private:
  const std::string name_;
  const size_t piece_bytes_;
  const FileSink sink_;
  std::string piece_;
  uint32_t checksum_ = 0;
};

class ShardBackup {
 public:
  ShardBackup(const std::vector<MappedFile>& files, Shard shard,
              size_t piece_bytes, FileSink sink)
      : files_(files), shard_(shard), piece_bytes_(piece_bytes), sink_(sink) {
    for (const auto& [path, bytes] : files) unsent_[path.filename()] = bytes;
  }

  absl::Status Send() && {
    AG_ASSIGN_OR_RETURN(Manifest manifest, DecodeManifest(Take(kManifestFile)));
    AG_RETURN_IF_ERROR(manifest.schema.shard.CheckWhole("be backed up"));
    schema_ = manifest.schema;
    schema_.shard = shard_;
    AG_RETURN_IF_ERROR(SendFilteredFiles(manifest));
    for (auto& [name, tag] : manifest.tags) {
      auto base = std::make_shared<Manifest>(*tag.base);
      AG_RETURN_IF_ERROR(SendFilteredFiles(*base));
      tag.base = std::move(base);
    }
    for (const std::string& name : manifest.files()) {
      if (unsent_.contains(name)) {
        AG_RETURN_IF_ERROR(SendAsIs(name, Take(name)));
      }
    }
    // The numbered logs remain, and `files_` has them in order.
    for (const MappedFile& file : files_) {
      const std::string name = file.path.filename();
      if (!unsent_.contains(name)) continue;
      AG_RETURN_IF_ERROR(At(name, SendLog(name).status()));
    }
    const Encoder encoded = EncodeManifest(manifest);
    return SendAsIs(kManifestFile, Buffer::Borrow(encoded.bytes()));
  }

 private:
  Buffer Take(const std::string& name) {
    Buffer bytes = unsent_[name];
    unsent_.erase(name);
    return bytes;
  }

  // Sends those of a generation's files that differ in a shard, unless another
  // generation shares them, and makes the manifest that of the shard.
  absl::Status SendFilteredFiles(Manifest& manifest) {
    manifest.schema.shard = shard_;
    for (auto& [type, columns] : manifest.columns) {
      for (size_t i = 0; i < columns.size(); ++i) {
        if (manifest.schema.ShardOf({type, i}).whole()) continue;
        auto& [name, checksum] = columns[i];
        if (unsent_.contains(name)) {
          AG_ASSIGN_OR_RETURN(checksums_[name],
                              At(name, SendColumn(name, checksum)));
        }
        checksum = checksums_[name];
      }
    }
    auto& [name, checksum] = manifest.changes;
    if (unsent_.contains(name)) {
      AG_RETURN_IF_ERROR(
          At(name, CheckChecksum(Crc32cInPassing(unsent_[name]), checksum)));
      AG_ASSIGN_OR_RETURN(checksums_[name], At(name, SendLog(name)));
    }
    checksum = checksums_[name];
    return absl::OkStatus();
  }

  absl::Status SendAsIs(const std::string& name, const Buffer& bytes) const {
    return SendFile(name, bytes, piece_bytes_, sink_);
  }

  // These two return the checksum for the shard's manifest.
  absl::StatusOr<uint32_t> SendColumn(const std::string& name,
                                      uint32_t checksum) {
    AG_ASSIGN_OR_RETURN(const Array column, ParseColumnFile(Take(name)));
    AG_ASSIGN_OR_RETURN(const Shape shape, ShapeOfOwnRows(column, shard_));
    SentFile file(name, piece_bytes_, sink_);
    AG_RETURN_IF_ERROR(
        file.Append(ColumnFileHeader({column.dtype, shape, {}}).bytes()));
    file.TakeChecksum();  // That of a column leaves out the header.
    AG_RETURN_IF_ERROR(StreamOwnRows(
        column, shard_, checksum,
        [&](std::span<const std::byte> rows) { return file.Append(rows); }));
    AG_RETURN_IF_ERROR(file.Flush());
    return file.TakeChecksum();
  }

  absl::StatusOr<uint32_t> SendLog(const std::string& name) {
    const Buffer bytes = Take(name);
    AG_ASSIGN_OR_RETURN(const LogContents log, ReadLog(bytes));
    auto owned = std::make_unique<SentFile>(name, piece_bytes_, sink_);
    SentFile& file = *owned;
    AG_ASSIGN_OR_RETURN(
        LogWriter writer,
        LogWriter::Start(std::move(owned), log.first_epoch, kNewestLogVersion));
    PageTrail trail(bytes);
    for (const auto& [offset, payload] : log.frames) {
      trail.MoveTo(offset);
      AG_ASSIGN_OR_RETURN(const Buffer frame, FrameForShard(payload, schema_));
      const std::span<const std::byte> piece = frame.bytes();
      AG_RETURN_IF_ERROR(writer.Commit({&piece, 1}));
    }
    AG_RETURN_IF_ERROR(file.Flush());
    return file.TakeChecksum();
  }

  const std::vector<MappedFile>& files_;
  const Shard shard_;
  const size_t piece_bytes_;
  const FileSink sink_;
  Schema schema_;  // It has the node types of the logs sent so far.
  std::map<std::string, Buffer> unsent_;
  std::map<std::string, uint32_t> checksums_;  // Of the filtered files.
};

}  // namespace

absl::Status ReadShardBackup(const Path& directory, Shard shard,
                             size_t piece_bytes, FileSink sink) {
  AG_ASSIGN_OR_RETURN(const std::vector<MappedFile> files,
                      MapDataDirectory(directory));
  const MemoryBudget budget(kMemoryToFilter, directory);
  return ShardBackup(files, shard, piece_bytes, sink).Send();
}

}  // namespace aethergraph
