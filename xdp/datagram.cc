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

namespace aethergraph {
namespace {

constexpr std::string_view kMagic = "AGEV";
constexpr uint8_t kVersion = 1;
constexpr size_t kHeaderBytes = 32;
constexpr size_t kMinKeyBytes = 16;
constexpr size_t kMaxKeyFileBytes = 4096;

bool TakesCount(const Events& run) {
  return TargetOf(run.action) == ActionTarget::kCount;
}

// The bytes that a run of events takes once, and for each event.
struct RunSize {
  size_t fixed;
  size_t each;
};

RunSize SizeOf(const Events& run) {
  RunSize size = {7 + run.type.size(), TakesCount(run) ? 0U : 8U};
  for (const auto& [name, values] : run.attributes) {
    size.fixed += 6 + name.size();
    size.each += values.row_bytes();
  }
  return size;
}

void PutName(Encoder& out, std::string_view name) {
  out.U8(name.size());
  out.Raw(name);
}

void PutRun(Encoder& out, const Events& run, uint64_t first, uint64_t count) {
  out.U8(std::to_underlying(run.action));
  PutName(out, run.type);
  out.U32(TakesCount(run) ? run.count : count);
  if (IsOnEdges(run.action)) {
    for (const Array* ends : {&run.ids, &run.dst}) {
      for (const int64_t id : ends->As<int64_t>().subspan(first, count)) {
        out.U32(id);
      }
    }
  } else if (TargetOf(run.action) == ActionTarget::kIds) {
    out.Raw(AsText(std::as_bytes(run.ids.As<int64_t>().subspan(first, count))));
  }
  out.U8(run.attributes.size());
  for (const auto& [name, values] : run.attributes) {
    const size_t row_bytes = values.row_bytes();
    PutName(out, name);
    out.U8(std::to_underlying(values.dtype));
    out.U32(row_bytes / SizeOf(values.dtype));
    out.Raw(AsText(
        values.data.bytes().subspan(first * row_bytes, count * row_bytes)));
  }
}

std::string GetName(Decoder& in, std::string_view what) {
  return std::string(AsText(in.Section(in.U8(what), 1, what).bytes()));
}

template <class Sent>
absl::StatusOr<Array> GetIds(Decoder& in, uint64_t count) {
  const Buffer sent = in.Section(count, sizeof(Sent), "ids");
  AG_RETURN_IF_ERROR(in.status());
  AG_ASSIGN_OR_RETURN(const Buffer ids, AllocateFor<int64_t>(count));
  for (uint64_t i = 0; i < count; ++i) {
    std::memcpy(&ids.As<int64_t>()[i], sent.data() + i * sizeof(Sent),
                sizeof(Sent));
  }
  return Array{DType::kInt64, {count}, ids};
}

absl::StatusOr<NamedArray> GetRows(Decoder& in, uint64_t count) {
  NamedArray rows = {.name = GetName(in, "an attribute's name")};
  Array& values = rows.values;
  AG_ASSIGN_OR_RETURN(values.dtype, DTypeFromNumber(in.U8("an element type")));
  values.shape = {count, in.U32("the length of a row")};
  const Buffer sent =
      in.Section(count, values.shape[1] * SizeOf(values.dtype), "rows");
  AG_RETURN_IF_ERROR(in.status());
  AG_ASSIGN_OR_RETURN(values.data, CopyOf(sent.bytes()));
  return rows;
}

absl::StatusOr<Events> GetRun(Decoder& in) {
  const uint8_t action = in.U8("an action");
  if (action >= kActions.size()) {
    in.Fail(absl::StrCat("there is no action ", action));
    return in.status();
  }
  Events run = {static_cast<Action>(action), GetName(in, "a type")};
  const uint32_t count = in.U32("a count");
  if (IsOnEdges(run.action)) {
    AG_ASSIGN_OR_RETURN(run.ids, GetIds<uint32_t>(in, count));
    AG_ASSIGN_OR_RETURN(run.dst, GetIds<uint32_t>(in, count));
  } else if (TargetOf(run.action) == ActionTarget::kIds) {
    AG_ASSIGN_OR_RETURN(run.ids, GetIds<uint64_t>(in, count));
  } else {
    run.count = count;
  }
  for (int left = in.U8("the number of attributes"); left > 0; --left) {
    AG_ASSIGN_OR_RETURN(run.attributes.emplace_back(),
                        GetRows(in, run.ids.rows()));
  }
  AG_RETURN_IF_ERROR(in.status());
  return run;
}

std::unexpected<BadDatagram> Bad(Defect defect, const auto&... parts) {
  return std::unexpected(BadDatagram{defect, absl::StrCat(parts...)});
}

// Reads the first 8 bytes, and checks that the datagram is as it was sent.
std::expected<void, BadDatagram> Verify(std::span<const std::byte> bytes,
                                        const DatagramKey& key, Decoder& in) {
  const size_t size = bytes.size();
  if (size > kMaxDatagramBytes) {
    return Bad(Defect::kOversized, "it has ", size, " bytes; the limit is ",
               kMaxDatagramBytes);
  }
  if (size < kHeaderBytes + DatagramKey().trailer_bytes()) {
    return Bad(Defect::kTruncated, "it has only ", size, " bytes");
  }
  in.Magic(kMagic, "a datagram of events");
  if (const uint8_t version = in.U8("the version"); version != kVersion) {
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
    return {};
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
  if (const auto whole = Verify(bytes, key, in); !whole) {
    return std::unexpected(whole.error());
  }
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
    absl::StatusOr<Events> run = GetRun(in);
    if (!run.ok()) return Bad(Defect::kMalformed, run.status().message());
    datagram.runs.push_back(*std::move(run));
  }
  return datagram;
}

size_t DatagramWriter::framing_bytes() const {
  return kHeaderBytes + key_.trailer_bytes();
}

absl::Status DatagramWriter::Check(const Events& run) const {
  if (run.type.size() > UINT8_MAX || run.attributes.size() > UINT8_MAX) {
    return OverLimit(
        "an event has at most 255 attributes, and 255 bytes to name its type");
  }
  if (run.count > UINT32_MAX) return OverLimit("a count is below 2^32");
  if (IsOnEdges(run.action)) {
    AG_RETURN_IF_ERROR(CheckPairs(run.ids, run.dst, kMaxNodes, kMaxNodes));
  } else if (TargetOf(run.action) == ActionTarget::kIds) {
    AG_RETURN_IF_ERROR(CheckIdArray(run.ids, INT64_MAX, "id", Kind::kNode));
  }
  for (const auto& [name, values] : run.attributes) {
    AG_RETURN_IF_ERROR(CheckStoredName(name));
    if (TakesCount(run) || values.shape.empty() ||
        values.rows() != run.ids.rows()) {
      return Invalid("attribute ", Quote(name), " needs ", run.ids.rows(),
                     " rows, one for each id");
    }
  }
  const auto [fixed, each] = SizeOf(run);
  if (framing_bytes() + fixed + each <= kMaxDatagramBytes) {
    return absl::OkStatus();
  }
  return OverLimit("one event takes ", fixed + each,
                   " bytes, but a datagram holds only ",
                   kMaxDatagramBytes - framing_bytes());
}

uint64_t DatagramWriter::Add(const Events& run, uint64_t first) {
  const auto [fixed, each] = SizeOf(run);
  const size_t used = framing_bytes() + body_.bytes().size() + fixed;
  uint64_t count = events_ == 0 ? 1 : 0;
  if (used + each <= wanted_bytes_) {
    count = each == 0
                ? 1
                : std::min(run.size() - first, (wanted_bytes_ - used) / each);
  }
  if (count > 0) PutRun(body_, run, first, count);
  events_ += count;
  return count;
}

Encoder DatagramWriter::Finish(const DatagramHeader& header) {
  Encoder out;
  out.Raw(kMagic);
  out.U8(kVersion);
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
