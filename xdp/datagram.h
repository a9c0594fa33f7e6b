// AGEV datagrams: a header, runs of events, and a checksum or a signature. See
// docs/ingest.md.

#ifndef AETHERGRAPH_XDP_DATAGRAM_H_
#define AETHERGRAPH_XDP_DATAGRAM_H_

#include <cstddef>
#include <cstdint>
#include <expected>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/formats/coding.h"
#include "engine/store/event.h"

namespace aethergraph {

inline constexpr size_t kMaxDatagramBytes = size_t{60} << 10;

// The secret that a daemon shares with its senders, or none.
class DatagramKey {
 public:
  DatagramKey() = default;
  // White space around the secret, and a byte-order mark, are not part of it.
  static absl::StatusOr<DatagramKey> Create(std::string_view secret);
  static absl::StatusOr<DatagramKey> Read(const std::filesystem::path& path);

  bool empty() const { return secret_.empty(); }

  // Returns the checksum or signature that ends a datagram of these `bytes`.
  std::string Trailer(std::span<const std::byte> bytes) const;
  size_t trailer_bytes() const { return empty() ? 4 : 16; }

 private:
  explicit DatagramKey(std::string_view secret) : secret_(secret) {}

  std::string secret_;
};

struct DatagramHeader {
  uint64_t sender = 0;
  uint64_t sequence = 0;
  absl::Time time = absl::UnixEpoch();  // Of its first event.
};

struct Datagram {
  DatagramHeader header;
  std::vector<Events> runs;
};

enum class Defect : uint8_t { kTruncated, kOversized, kWrongKey, kMalformed };

struct BadDatagram {
  Defect defect;
  std::string reason;
};

// The result owns its arrays.
std::expected<Datagram, BadDatagram> DecodeDatagram(
    std::span<const std::byte> bytes, const DatagramKey& key);

// Fills one datagram after another.
class DatagramWriter {
 public:
  // Only a single event makes a datagram larger than `wanted_bytes`.
  DatagramWriter(DatagramKey key, size_t wanted_bytes)
      : key_(std::move(key)), wanted_bytes_(wanted_bytes) {}

  // Whether datagrams can hold the run.
  absl::Status Check(const Events& run) const;

  // Takes as many events of a checked run as fit, from `first` on, and returns
  // how many. That is none only if the datagram is full.
  uint64_t Add(const Events& run, uint64_t first);

  uint64_t events() const { return events_; }

  // Returns the datagram, and leaves the writer empty.
  Encoder Finish(const DatagramHeader& header);

 private:
  size_t framing_bytes() const;

  const DatagramKey key_;
  const size_t wanted_bytes_;
  Encoder body_;
  uint8_t version_ = 1;  // The oldest version of the format that holds `body_`.
  uint64_t events_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_DATAGRAM_H_
