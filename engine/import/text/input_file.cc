#include "engine/import/text/input_file.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <string_view>

#include "engine/base/status.h"

namespace aethergraph {

InputFile::InputFile(gzFile_s* file)
    : file_(file, gzclose), zstd_(nullptr, ZSTD_freeDCtx) {}

absl::StatusOr<InputFile> InputFile::Open(const Path& path) {
  // zlib passes a file that is not in gzip format through unchanged.
  gzFile file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) return SystemError("cannot open");
  gzbuffer(file, 1 << 16);
  InputFile input(file);
  AG_RETURN_IF_ERROR(input.Refill(4));
  // These are the magic numbers of a zstd frame, and of the skippable frame
  // that pzstd writes first.
  if (input.buffer_ == "\x28\xb5\x2f\xfd" ||
      input.buffer_ == "\x50\x2a\x4d\x18") {
    input.zstd_.reset(ZSTD_createDCtx());
    if (input.zstd_ == nullptr) return OutOfMemory();
  }
  return input;
}

absl::StatusOr<size_t> InputFile::ReadThroughZlib(std::span<char> out) {
  const size_t count = gzfread(out.data(), 1, out.size(), file_.get());
  int error = Z_OK;
  const std::string_view cause = gzerror(file_.get(), &error);
  if (error == Z_OK) return count;
  // Strip the path with which zlib starts its message.
  return Invalid("cannot read: ", cause.substr(cause.rfind(": ") + 2));
}

absl::Status InputFile::Refill(size_t size) {
  buffer_.resize(size);
  AG_ASSIGN_OR_RETURN(const size_t count, ReadThroughZlib(buffer_));
  buffer_.resize(count);
  used_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<size_t> InputFile::ReadZstd(std::span<char> out) {
  ZSTD_outBuffer output = {out.data(), out.size(), 0};
  while (output.pos < output.size) {
    if (used_ == buffer_.size()) {
      AG_RETURN_IF_ERROR(Refill(ZSTD_DStreamInSize()));
    }
    if (buffer_.empty() && !in_frame_) break;
    ZSTD_inBuffer input = {buffer_.data(), buffer_.size(), used_};
    const size_t before = output.pos;
    const size_t result = ZSTD_decompressStream(zstd_.get(), &output, &input);
    if (ZSTD_isError(result) != 0) {
      return Invalid("cannot read: ", ZSTD_getErrorName(result));
    }
    used_ = input.pos;
    in_frame_ = result != 0;
    if (buffer_.empty() && in_frame_ && output.pos == before) {
      return Invalid("cannot read: unexpected end of file");
    }
  }
  return output.pos;
}

absl::StatusOr<size_t> InputFile::Read(std::span<char> out) {
  if (zstd_ != nullptr) return ReadZstd(out);
  const size_t kept = buffer_.copy(out.data(), out.size(), used_);
  used_ += kept;
  AG_ASSIGN_OR_RETURN(const size_t count, ReadThroughZlib(out.subspan(kept)));
  return kept + count;
}

uint64_t InputFile::offset() const {
  // For a pipe, gzoffset returns -1.
  return std::max<int64_t>(0, gzoffset(file_.get()));
}

}  // namespace aethergraph
