#include "engine/import/formats/npz.h"

#include <zip.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr size_t kStepBytes = size_t{1} << 18;

// A .npy file in an archive, read from start to end.
class Member {
 public:
  static absl::StatusOr<Member> Open(zip_t* archive, const std::string& name) {
    const std::string entry = name + ".npy";
    zip_stat_t stat;
    if (zip_stat(archive, entry.c_str(), 0, &stat) != 0) {
      return Invalid("there is no such array");
    }
    // Deflate shrinks data 1,032 times at most. Refuse to allocate for more.
    if (stat.size / 1100 > stat.comp_size) {
      return Corrupt("its size is damaged");
    }
    zip_file_t* const file = zip_fopen_index(archive, stat.index, 0);
    if (file == nullptr) return Corrupt(zip_strerror(archive));
    return Member(file, stat.size);
  }

  uint64_t size() const { return size_; }

  absl::Status Fill(std::span<std::byte> out) {
    left_ -= out.size();
    const bool filled = std::cmp_equal(
        zip_fread(file_.get(), out.data(), out.size()), out.size());
    // libzip compares the checksum only when a read meets the end.
    char extra = 0;
    if (filled && (left_ > 0 || zip_fread(file_.get(), &extra, 1) == 0)) {
      return absl::OkStatus();
    }
    zip_error_t* const error = zip_file_get_error(file_.get());
    return Corrupt("cannot read: ", zip_error_code_zip(error) == ZIP_ER_OK
                                        ? "its size is damaged"
                                        : zip_error_strerror(error));
  }

 private:
  Member(zip_file_t* file, uint64_t size)
      : file_(file, zip_fclose), size_(size), left_(size) {}

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  uint64_t size_;
  uint64_t left_;
};

absl::StatusOr<NpyHeader> HeaderOf(zip_t* archive, const std::string& name) {
  AG_ASSIGN_OR_RETURN(Member member, Member::Open(archive, name));
  AG_ASSIGN_OR_RETURN(const Buffer start,
                      Allocate(std::min<uint64_t>(member.size(), 1 << 16)));
  AG_RETURN_IF_ERROR(member.Fill(start.As<std::byte>()));
  AG_ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(start));
  if (member.size() - header.offset != header.bytes) {
    return Corrupt("its size does not match its shape");
  }
  return header;
}

absl::StatusOr<Array> Unpack(zip_t* archive, const std::string& name,
                             Job& job) {
  AG_RETURN_IF_ERROR(HeaderOf(archive, name).status());
  AG_ASSIGN_OR_RETURN(Member member, Member::Open(archive, name));
  AG_ASSIGN_OR_RETURN(const Buffer file, Allocate(member.size()));
  job.Begin("unpacking", file.size());
  for (size_t done = 0; done < file.size(); done += kStepBytes) {
    const size_t step = std::min(kStepBytes, file.size() - done);
    AG_RETURN_IF_ERROR(member.Fill({file.data() + done, step}));
    AG_RETURN_IF_ERROR(job.Advance(step));
  }
  return ReadNpy(file);
}

absl::Status ScanElements(zip_t* archive, const std::string& name, Job& job,
                          absl::FunctionRef<absl::Status(const Array&)> visit) {
  AG_ASSIGN_OR_RETURN(const NpyHeader header, HeaderOf(archive, name));
  AG_ASSIGN_OR_RETURN(Member member, Member::Open(archive, name));
  AG_ASSIGN_OR_RETURN(const Buffer buffer, Allocate(kStepBytes));
  AG_RETURN_IF_ERROR(member.Fill({buffer.data(), header.offset}));
  job.Begin("unpacking", header.bytes);
  const size_t size = SizeOf(header.dtype);
  for (uint64_t done = 0; done < header.bytes; done += kStepBytes) {
    const size_t step = std::min<uint64_t>(kStepBytes, header.bytes - done);
    AG_RETURN_IF_ERROR(member.Fill({buffer.data(), step}));
    for (size_t i = 0; header.big_endian && i < step; i += size) {
      std::reverse(buffer.data() + i, buffer.data() + i + size);
    }
    AG_RETURN_IF_ERROR(
        visit({header.dtype, {step / size}, buffer.Slice(0, step)}));
    AG_RETURN_IF_ERROR(job.Advance(step));
  }
  return absl::OkStatus();
}

}  // namespace

Npz::Npz(Path path, zip* archive)
    : path_(std::move(path)), archive_(archive, zip_discard) {}

absl::StatusOr<Npz> Npz::Open(const Path& path) {
  int code = 0;
  zip_t* const archive = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (archive == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    return Invalid(path.native(), ": cannot open: ", cause);
  }
  Npz npz(path, archive);
  for (int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const char* const entry = zip_get_name(archive, i, 0);
    std::string_view name = entry != nullptr ? entry : "";
    if (absl::ConsumeSuffix(&name, ".npy")) npz.names_.emplace_back(name);
  }
  std::ranges::sort(npz.names_);
  return npz;
}

std::string Npz::Place(const std::string& name) const {
  return absl::StrCat(path_.native(), ", ", name);
}

absl::StatusOr<NpyHeader> Npz::Header(const std::string& name) const {
  return At(Place(name), HeaderOf(archive_.get(), name));
}

absl::StatusOr<Array> Npz::Read(const std::string& name, Job& job) const {
  return At(Place(name), Unpack(archive_.get(), name, job));
}

absl::Status Npz::Scan(
    const std::string& name, Job& job,
    absl::FunctionRef<absl::Status(const Array&)> visit) const {
  return At(Place(name), ScanElements(archive_.get(), name, job, visit));
}

}  // namespace aethergraph
