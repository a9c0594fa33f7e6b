// What has come from each sender of datagrams, so that a repeat applies once
// and a late row does not overwrite a newer one. For one thread.
//
// Each sender's next sequence number is a cursor of the store. After a restart,
// all below it is too late, so both promises hold across one.

#ifndef AETHERGRAPH_SERVER_INGEST_SENDERS_H_
#define AETHERGRAPH_SERVER_INGEST_SENDERS_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "engine/formats/manifest.h"
#include "engine/store/write_batch.h"
#include "xdp/datagram.h"

namespace aethergraph {

class Senders {
 public:
  // Past this many, the one that has been silent longest is forgotten.
  static constexpr size_t kMaxSenders = 4096;
  // How far a datagram may be behind its sender's newest.
  static constexpr uint64_t kWindow = 8192;
  // Of all senders. Past it, a sender's missing datagrams are given up.
  static constexpr size_t kMaxRows = size_t{1} << 18;

  enum class Order : uint8_t { kNewest, kLate, kRepeat, kTooLate };

  struct Arrival {
    Order order;
    uint64_t skipped = 0;  // Sequence numbers between the last and this one.
  };

  explicit Senders(const Cursors& stored);

  // Whether one that its sender sent before it has not arrived.
  bool WouldSkip(const DatagramHeader& header) const;

  // Only the first two orders may be applied.
  Arrival Arrive(const DatagramHeader& header);

  // For each datagram that is applied, in the order of arrival: removes the
  // rows that a later one of its sender has written, and returns how many.
  absl::StatusOr<uint64_t> RemoveLateRows(const DatagramHeader& header,
                                          std::vector<Operation>& operations);

  // What has changed since the last Stored.
  std::vector<CursorMove> Moves() const;
  void Stored();

  // Frees what is no longer needed. Call it when all that arrived is applied.
  void Trim();

 private:
  // The type, the attribute's name and the id.
  using Row = std::tuple<Kind, uint32_t, std::string, int64_t>;

  struct Sender {
    uint64_t id = 0;
    uint64_t next = 0;     // Above all that came.
    uint64_t floor = 0;    // All below it is too late.
    uint64_t awaited = 0;  // All below it came, or is too late.
    // From `floor` to `next`, by sequence number modulo the window.
    std::bitset<kWindow> came = {};
    // The newest writers of rows, among the datagrams that may yet be followed
    // by an earlier one; and the same in the order of writing.
    absl::flat_hash_map<Row, uint64_t> writers = {};
    std::deque<std::pair<uint64_t, Row>> written = {};
    // As `awaited`, but an arrival counts only once it has been applied.
    uint64_t unapplied = 0;
    bool stored = false;  // Whether it has a cursor.
  };

  Sender& Find(uint64_t id);
  void ForgetRows(Sender& sender);

  std::list<Sender> recent_;  // Last heard from first.
  std::unordered_map<uint64_t, std::list<Sender>::iterator> by_id_;
  std::set<uint64_t> moved_;
  std::set<uint64_t> heard_;  // Since the last Trim.
  size_t rows_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_SENDERS_H_
