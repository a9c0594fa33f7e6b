#include "engine/formats/log_file.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/memory/memory.h"
#include "engine/os/page_trail.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

constexpr std::string_view kMagic = "AETHWLOG";
constexpr size_t kAlignment = 8;

struct FrameHeader {
  // The checksum also covers the frame's offset in the file, so that a copy of
  // a frame inside some payload is not mistaken for a frame.
  uint32_t ExpectedChecksum(uint64_t offset) const {
    const uint64_t fields[] = {offset, size, payload_checksum};
    return Crc32c(std::as_bytes(std::span(fields)));
  }

  uint64_t size;
  uint32_t payload_checksum;
  uint32_t checksum;
};

// Returns the frame header at `offset`, if a valid one is there.
std::optional<FrameHeader> HeaderAt(const Buffer& file, uint64_t offset) {
  FrameHeader header = {};
  if (file.size() - offset < sizeof(header)) return std::nullopt;
  std::memcpy(&header, file.data() + offset, sizeof(header));
  // Testing the size first lets AnyFrameFollows reject most offsets without
  // computing a checksum.
  if (header.size == 0 || header.size >> 40 != 0 ||
      header.checksum != header.ExpectedChecksum(offset)) {
    return std::nullopt;
  }
  return header;
}

// Returns the payload of the frame at `offset`, without its padding, if the
// frame is complete and its checksums match.
std::optional<Buffer> PayloadAt(const Buffer& file, uint64_t offset) {
  const std::optional<FrameHeader> header = HeaderAt(file, offset);
  const uint64_t start = offset + sizeof(FrameHeader);
  if (!header || RoundUp(header->size, kAlignment) > file.size() - start) {
    return std::nullopt;
  }
  Buffer payload = file.Slice(start, header->size);
  if (Crc32cInPassing(payload) != header->payload_checksum) return std::nullopt;
  return payload;
}

// Whether a valid frame header starts anywhere after `offset`.
bool AnyFrameFollows(const Buffer& file, uint64_t offset) {
  while ((offset += kAlignment) < file.size()) {
    if (HeaderAt(file, offset)) return true;
  }
  return false;
}

}  // namespace

uint64_t SizeOf(Pieces pieces) {
  uint64_t size = 0;
  for (const std::span<const std::byte> piece : pieces) size += piece.size();
  return size;
}

absl::StatusOr<Buffer> JoinPieces(Pieces pieces) {
  AG_ASSIGN_OR_RETURN(Buffer joined, Allocate(SizeOf(pieces)));
  std::byte* next = joined.data();
  for (const std::span<const std::byte> piece : pieces) {
    next = std::ranges::copy(piece, next).out;
  }
  return joined;
}

absl::StatusOr<LogWriter> LogWriter::Create(FileSystem& files, const Path& path,
                                            uint64_t first_epoch,
                                            uint32_t version) {
  LogWriter log(nullptr, 0);
  AG_RETURN_IF_ERROR(WriteAtomically(files, path, [&](const Path& staged) {
    AG_ASSIGN_OR_RETURN(auto file, files.Create(staged));
    AG_ASSIGN_OR_RETURN(log, Start(std::move(file), first_epoch, version));
    return absl::OkStatus();
  }));
  return log;
}

absl::StatusOr<LogWriter> LogWriter::Start(std::unique_ptr<WritableFile> file,
                                           uint64_t first_epoch,
                                           uint32_t version) {
  Encoder header;
  header.Raw(kMagic);
  header.U32(version);
  header.U64(first_epoch);
  header.U32(Crc32c(header.bytes()));
  AG_RETURN_IF_ERROR(file->Append(header.bytes()));
  AG_RETURN_IF_ERROR(file->Sync());
  return LogWriter(std::move(file), header.bytes().size());
}

absl::Status LogWriter::WriteWhole(FileSystem& files, const Path& path,
                                   uint64_t first_epoch,
                                   std::span<const Buffer> payloads) {
  AG_ASSIGN_OR_RETURN(LogWriter log,
                      Create(files, path, first_epoch, kNewestLogVersion));
  for (const Buffer& payload : payloads) {
    const std::span<const std::byte> bytes = payload.bytes();
    AG_RETURN_IF_ERROR(log.Append({&bytes, 1}));
  }
  return log.file_->Sync();
}

absl::Status LogWriter::Commit(Pieces payload) {
  AG_RETURN_IF_ERROR(Append(payload));
  return file_->Sync();
}

absl::Status LogWriter::Append(Pieces payload) {
  FrameHeader header = {};
  header.size = SizeOf(payload);
  for (const std::span<const std::byte> piece : payload) {
    header.payload_checksum = Crc32c(piece, header.payload_checksum);
  }
  header.checksum = header.ExpectedChecksum(size_);
  AG_RETURN_IF_ERROR(file_->Append(std::as_bytes(std::span(&header, 1))));
  for (const std::span<const std::byte> piece : payload) {
    AG_RETURN_IF_ERROR(file_->Append(piece));
  }
  constexpr std::byte kZeros[kAlignment] = {};
  AG_RETURN_IF_ERROR(
      file_->Append(std::span(kZeros).first(-header.size % kAlignment)));
  size_ += sizeof(header) + RoundUp(header.size, kAlignment);
  return absl::OkStatus();
}

absl::StatusOr<LogContents> ReadLog(const Buffer& file) {
  Decoder in(file);
  in.Magic(kMagic, "a log");
  in.Version(kNewestLogVersion);
  LogContents log = {.first_epoch = in.U64("the first epoch")};
  const uint32_t actual = Crc32c(file.bytes().first(in.offset()));
  if (in.U32("the checksum") != actual) {
    in.Fail("the header does not match its checksum");
  }
  AG_RETURN_IF_ERROR(in.status());

  log.end = in.offset();
  PageTrail trail(file);
  while (const std::optional<Buffer> payload = PayloadAt(file, log.end)) {
    trail.MoveTo(log.end);
    log.frames.push_back({log.end, *payload});
    log.end += sizeof(FrameHeader) + RoundUp(payload->size(), kAlignment);
  }
  if (AnyFrameFollows(file, log.end)) {
    return Corrupt("the frame at offset ", log.end,
                   " is damaged, and later ones follow it");
  }
  return log;
}

absl::StatusOr<uint64_t> FirstEpochOfLog(const Buffer& file) {
  constexpr size_t kHeaderBytes = 24;
  AG_ASSIGN_OR_RETURN(
      const LogContents log,
      ReadLog(file.Slice(0, std::min(file.size(), kHeaderBytes))));
  return log.first_epoch;
}

absl::Status RevokeLastFrame(FileSystem& files, const Path& log,
                             uint64_t offset) {
  const FrameHeader zeros = {};
  return files.Resync(log, offset, std::as_bytes(std::span(&zeros, 1)));
}

}  // namespace aethergraph
