#include "xdp/datagram.h"

#include <algorithm>
#include <cstring>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "openssl/crypto.h"
#include "openssl/hmac.h"
#include "xdp/run_coding.h"

namespace aethergraph {
namespace {

constexpr std::string_view kMagic = "AGEV";
constexpr size_t kHeaderBytes = 32;
constexpr size_t kMinKeyBytes = 16;
constexpr size_t kMaxKeyFileBytes = 4096;

std::unexpected<BadDatagram> Bad(Defect defect, const auto&... parts) {
  return std::unexpected(BadDatagram{defect, absl::StrCat(parts...)});
}

// Reads the first 8 bytes, and checks that the datagram is as it was sent.
// Returns its version.
std::expected<uint8_t, BadDatagram> Verify(std::span<const std::byte> bytes,
                                           const DatagramKey& key,
                                           Decoder& in) {
  const size_t size = bytes.size();
  if (size > kMaxDatagramBytes) {
    return Bad(Defect::kOversized, "it has ", size, " bytes; the limit is ",
               kMaxDatagramBytes);
  }
  if (size < kHeaderBytes + DatagramKey().trailer_bytes()) {
    return Bad(Defect::kTruncated, "it has only ", size, " bytes");
  }
  in.Magic(kMagic, "a datagram of events");
  const uint8_t version = in.U8("the version");
  if (version < 1 || version > kNewestDatagramVersion) {
    in.Fail(absl::StrCat("version ", version, " is not supported"));
  }
  if (!in.status().ok()) return Bad(Defect::kMalformed, in.status().message());
  const bool is_signed = in.U8("whether it is signed") != 0;
  if (const size_t stated = in.U16("the size"); stated != size) {
    return Bad(size < stated ? Defect::kTruncated : Defect::kOversized,
               "it has ", size, " bytes, but its header says ", stated);
  }
  if (is_signed == key.empty()) {
    return Bad(Defect::kWrongKey, is_signed
                                      ? "it is signed, but there is no key here"
                                      : "it is not signed");
  }
  const size_t end = size - key.trailer_bytes();
  const std::string trailer = key.Trailer(bytes.first(end));
  if (CRYPTO_memcmp(trailer.data(), &bytes[end], trailer.size()) == 0) {
    return version;
  }
  return is_signed
             ? Bad(Defect::kWrongKey, "its signature does not match the key")
             : Bad(Defect::kMalformed, "it does not match its checksum");
}

}  // namespace

absl::StatusOr<DatagramKey> DatagramKey::Create(std::string_view secret) {
  secret = absl::StripAsciiWhitespace(absl::StripPrefix(secret, "\ufeff"));
  if (secret.size() >= kMinKeyBytes && secret.size() <= kMaxKeyFileBytes) {
    return DatagramKey(secret);
  }
  return Invalid("a key has ", kMinKeyBytes, " to ", kMaxKeyFileBytes,
                 " bytes, not ", secret.size(),
                 "; `openssl rand -hex 32` makes one");
}

absl::StatusOr<DatagramKey> DatagramKey::Read(
    const std::filesystem::path& path) {
  AG_ASSIGN_OR_RETURN(const Buffer file, At(path.native(), MapFile(path)));
  return At(path.native(), Create(AsText(file.bytes())));
}

std::string DatagramKey::Trailer(std::span<const std::byte> bytes) const {
  unsigned char digest[EVP_MAX_MD_SIZE];
  if (empty()) {
    const uint32_t checksum = Crc32c(bytes);
    std::memcpy(digest, &checksum, sizeof(checksum));
  } else {
    CHECK(HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
               reinterpret_cast<const unsigned char*>(bytes.data()),
               bytes.size(), digest, nullptr) != nullptr);
  }
  return {digest, digest + trailer_bytes()};
}

std::expected<Datagram, BadDatagram> DecodeDatagram(
    std::span<const std::byte> bytes, const DatagramKey& key) {
  Decoder in(Buffer::Borrow(
      bytes.first(bytes.size() - std::min(bytes.size(), key.trailer_bytes()))));
  const auto version = Verify(bytes, key, in);
  if (!version) return std::unexpected(version.error());
  Datagram datagram;
  datagram.header.sender = in.U64("the sender");
  datagram.header.sequence = in.U64("the sequence number");
  if (datagram.header.sequence > INT64_MAX) {
    in.Fail("the sequence number is 2^63 or more");
  }
  datagram.header.time =
      absl::FromUnixNanos(static_cast<int64_t>(in.U64("the time")));
  if (!in.status().ok()) return Bad(Defect::kMalformed, in.status().message());
  while (in.remaining() > 0) {
    absl::StatusOr<Events> run = GetRun(in, *version);
    if (!run.ok()) return Bad(Defect::kMalformed, run.status().message());
    datagram.runs.push_back(*std::move(run));
  }
  return datagram;
}

size_t DatagramWriter::framing_bytes() const {
  return kHeaderBytes + key_.trailer_bytes();
}

absl::Status DatagramWriter::Check(const Events& run) const {
  AG_RETURN_IF_ERROR(CheckRun(run));
  const RunSize size(run);
  const size_t largest = size.fixed() + size.OfLargestEvent();
  if (framing_bytes() + largest <= kMaxDatagramBytes) return absl::OkStatus();
  return OverLimit("one event takes ", largest,
                   " bytes, but a datagram holds only ",
                   kMaxDatagramBytes - framing_bytes());
}

uint64_t DatagramWriter::Add(const Events& run, uint64_t first) {
  const size_t used = framing_bytes() + body_.bytes().size();
  uint64_t count = RunSize(run).EventsThatFit(
      first, wanted_bytes_ - std::min(used, wanted_bytes_));
  if (events_ == 0) count = std::max<uint64_t>(count, 1);
  if (count == 0) return 0;
  PutRun(body_, run, first, count);
  version_ = std::max(version_, VersionFor(run));
  events_ += count;
  return count;
}

Encoder DatagramWriter::Finish(const DatagramHeader& header) {
  Encoder out;
  out.Raw(kMagic);
  out.U8(std::exchange(version_, 1));
  out.U8(key_.empty() ? 0 : 1);
  out.U16(framing_bytes() + body_.bytes().size());
  out.U64(header.sender);
  out.U64(header.sequence);
  out.U64(absl::ToUnixNanos(header.time));
  out.Raw(AsText(body_.bytes()));
  out.Raw(key_.Trailer(out.bytes()));
  body_.PadTo(0);
  events_ = 0;
  return out;
}

}  // namespace aethergraph
