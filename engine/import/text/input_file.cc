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
  gzFile file = gzopen(path.c_str(), "rbe");  // It passes other files through.
  if (file == nullptr) return SystemError("cannot open");
  gzbuffer(file, 1 << 16);
  InputFile input(file);
  AG_RETURN_IF_ERROR(input.Refill(4));
  // The second starts the frames that pzstd puts in front.
  if (input.ahead_ == "\x28\xb5\x2f\xfd" ||
      input.ahead_ == "\x50\x2a\x4d\x18") {
    input.zstd_.reset(ZSTD_createDCtx());
    if (input.zstd_ == nullptr) return OutOfMemory();
  }
  return input;
}

absl::StatusOr<size_t> InputFile::ReadStored(std::span<char> out) {
  const size_t count = gzfread(out.data(), 1, out.size(), file_.get());
  int error = Z_OK;
  const std::string_view cause = gzerror(file_.get(), &error);
  if (error == Z_OK) return count;
  // zlib puts the path in front.
  return Invalid("cannot read: ", cause.substr(cause.rfind(": ") + 2));
}

absl::Status InputFile::Refill(size_t size) {
  ahead_.resize(size);
  AG_ASSIGN_OR_RETURN(const size_t count, ReadStored(ahead_));
  ahead_.resize(count);
  used_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<size_t> InputFile::ReadZstd(std::span<char> out) {
  ZSTD_outBuffer output = {out.data(), out.size(), 0};
  while (output.pos < output.size) {
    if (used_ == ahead_.size()) {
      AG_RETURN_IF_ERROR(Refill(ZSTD_DStreamInSize()));
    }
    if (ahead_.empty() && !in_frame_) break;
    ZSTD_inBuffer input = {ahead_.data(), ahead_.size(), used_};
    const size_t before = output.pos;
    const size_t result = ZSTD_decompressStream(zstd_.get(), &output, &input);
    if (ZSTD_isError(result) != 0) {
      return Invalid("cannot read: ", ZSTD_getErrorName(result));
    }
    used_ = input.pos;
    in_frame_ = result != 0;
    if (ahead_.empty() && in_frame_ && output.pos == before) {
      return Invalid("cannot read: unexpected end of file");
    }
  }
  return output.pos;
}

absl::StatusOr<size_t> InputFile::Read(std::span<char> out) {
  if (zstd_ != nullptr) return ReadZstd(out);
  const size_t kept = ahead_.copy(out.data(), out.size(), used_);
  used_ += kept;
  AG_ASSIGN_OR_RETURN(const size_t count, ReadStored(out.subspan(kept)));
  return kept + count;
}

uint64_t InputFile::offset() const {
  return std::max<int64_t>(0, gzoffset(file_.get()));  // A pipe has none.
}

}  // namespace aethergraph
