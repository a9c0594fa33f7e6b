// Tracks the sequence numbers of each sender of datagrams, so that a repeated
// datagram applies once, and a late row does not overwrite a newer one.
//
// Each sender's next sequence number is stored as a cursor. After a restart,
// every lower number counts as too late, so both promises still hold.

#ifndef AETHERGRAPH_SERVER_INGEST_SENDERS_H_
#define AETHERGRAPH_SERVER_INGEST_SENDERS_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <set>
#include <span>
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

// Not thread-safe.
class Senders {
 public:
  // Past this many senders, the one that has been silent longest is forgotten.
  static constexpr size_t kMaxSenders = 4096;
  // How far a datagram's sequence number may be behind its sender's newest.
  static constexpr uint64_t kWindow = 8192;
  // The most rows to remember, of all senders together. Past it, the senders
  // silent longest have their missing datagrams declared too late.
  static constexpr size_t kMaxRows = size_t{1} << 18;

  // Where a datagram falls in its sender's sequence. For example, after 0, 1
  // and 4 have arrived, 5 is kNewest, 2 is kLate and 1 is kRepeat. A datagram
  // that is behind the window is kTooLate.
  enum class Order : uint8_t { kNewest, kLate, kRepeat, kTooLate };

  struct Arrival {
    Order order;
    // For kNewest, the count of numbers between the previous newest and this.
    uint64_t skipped = 0;
  };

  // Resumes from the store's cursors.
  explicit Senders(const Cursors& stored);

  // Returns whether the datagram would leave a gap after its sender's newest.
  bool IsAheadOfSequence(const DatagramHeader& header) const;

  // Records a datagram. Only one that is kNewest or kLate may be applied.
  Arrival RecordArrival(const DatagramHeader& header);

  // Removes from `update` the rows that a later datagram of the same sender has
  // written, and returns how many. Additions count in any order, so a later
  // addition does not remove an earlier one.
  absl::StatusOr<uint64_t> RemoveLateRows(const DatagramHeader& header,
                                          UpdateFeatures& update) const;

  // Call it for each datagram that is applied, in the order of arrival.
  void RecordRows(const DatagramHeader& header,
                  std::span<const Operation> operations);

  // Returns the cursors that have changed since MarkCursorsStored was called.
  std::vector<CursorMove> CursorMoves() const;
  void MarkCursorsStored();

  // Frees the records that are no longer needed, and enforces the limits above.
  // Call it when every datagram that has arrived has been applied.
  void Trim();

 private:
  // The kind and index of a type, an attribute's name, a node or edge id, and
  // whether the write was an addition.
  using Row = std::tuple<Kind, uint32_t, std::string, int64_t, bool>;
  static Row RowOf(const UpdateFeatures& update, int64_t id, bool add) {
    return {update.type.kind, update.type.index, update.rows.name, id, add};
  }

  struct Sender {
    uint64_t id = 0;
    // One more than the highest sequence number that has arrived.
    uint64_t next = 0;
    // Every lower number is too late.
    uint64_t oldest_accepted = 0;
    // Every lower number has arrived or is too late.
    uint64_t first_missing = 0;
    // Every lower number has been applied or is too late.
    uint64_t first_unapplied = 0;
    // Which numbers from `oldest_accepted` up to `next` have arrived, indexed
    // modulo the window.
    std::bitset<kWindow> arrived = {};
    // For each row, the highest sequence number that wrote it. A write is kept
    // only while an earlier datagram may still arrive.
    absl::flat_hash_map<Row, uint64_t> last_writer = {};
    // The same writes in the order of applying, for forgetting them.
    std::deque<std::pair<uint64_t, Row>> writes = {};
    bool has_cursor = false;  // Whether the store has a cursor for it.
  };

  // Also makes the sender the most recent one.
  Sender& FindOrAdd(uint64_t id);
  // Forgets the writes that no missing datagram precedes.
  void ForgetRows(Sender& sender);

  std::list<Sender> by_recency_;  // The sender heard from last is first.
  std::unordered_map<uint64_t, std::list<Sender>::iterator> by_id_;
  std::set<uint64_t> changed_cursors_;   // The ids of their senders.
  std::set<uint64_t> heard_since_trim_;  // The ids of senders.
  size_t remembered_rows_ = 0;           // The total size of all `writes`.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_SENDERS_H_
