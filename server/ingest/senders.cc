#include "server/ingest/senders.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <variant>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr std::string_view kPrefix = "sender/";

}  // namespace

Senders::Senders(const Cursors& stored) {
  for (const auto& [name, next] : stored) {
    std::string_view digits = name;
    if (uint64_t id = 0; absl::ConsumePrefix(&digits, kPrefix) &&
                         absl::SimpleHexAtoi(digits, &id)) {
      Sender& sender = FindOrAdd(id);
      sender.next = sender.oldest_accepted = sender.first_missing =
          sender.first_unapplied = next;
      sender.has_cursor = true;
    }
  }
}

Senders::Sender& Senders::FindOrAdd(uint64_t id) {
  const auto [entry, is_new] = by_id_.try_emplace(id);
  if (is_new) {
    entry->second = by_recency_.insert(by_recency_.begin(), Sender{id});
  }
  by_recency_.splice(by_recency_.begin(), by_recency_, entry->second);
  return by_recency_.front();
}

bool Senders::IsAheadOfSequence(const DatagramHeader& header) const {
  const auto found = by_id_.find(header.sender);
  return header.sequence > (found == by_id_.end() ? 0 : found->second->next);
}

Senders::Arrival Senders::RecordArrival(const DatagramHeader& header) {
  Sender& sender = FindOrAdd(header.sender);
  const uint64_t sequence = header.sequence;
  if (sequence < sender.oldest_accepted) return {Order::kTooLate};
  Arrival arrival = {Order::kLate};
  if (sequence >= sender.next) {
    arrival = {Order::kNewest, sequence - sender.next};
    for (uint64_t i = std::min(arrival.skipped, kWindow); i > 0; --i) {
      sender.arrived[(sequence - i) % kWindow] = false;
    }
    sender.next = sequence + 1;
    sender.oldest_accepted = std::max(
        sender.oldest_accepted, sender.next - std::min(sender.next, kWindow));
    changed_cursors_.insert(sender.id);
  } else if (sender.arrived[sequence % kWindow]) {
    return {Order::kRepeat};
  }
  sender.arrived[sequence % kWindow] = true;
  sender.first_missing = std::max(sender.first_missing, sender.oldest_accepted);
  while (sender.first_missing < sender.next &&
         sender.arrived[sender.first_missing % kWindow]) {
    ++sender.first_missing;
  }
  heard_since_trim_.insert(sender.id);
  return arrival;
}

absl::StatusOr<uint64_t> Senders::RemoveLateRows(const DatagramHeader& header,
                                                 UpdateFeatures& update) const {
  const Sender& sender = *by_id_.at(header.sender);
  if (sender.last_writer.empty()) return 0;
  const auto written_later = [&](int64_t id, bool add) {
    const auto found = sender.last_writer.find(RowOf(update, id, add));
    return found != sender.last_writer.end() && found->second > header.sequence;
  };
  std::vector<uint64_t> kept;
  for (size_t i = 0; i < update.ids.rows(); ++i) {
    const int64_t id = update.ids.As<int64_t>()[i];
    if (written_later(id, false) || (!update.add && written_later(id, true))) {
      continue;
    }
    kept.push_back(i);
  }
  const uint64_t removed = update.ids.rows() - kept.size();
  if (removed == 0) return 0;
  for (Array* const array : {&update.ids, &update.rows.values}) {
    AG_ASSIGN_OR_RETURN(*array, GatherArray(*array, kept));
  }
  return removed;
}

void Senders::RecordRows(const DatagramHeader& header,
                         std::span<const Operation> operations) {
  Sender& sender = *by_id_.at(header.sender);
  const uint64_t sequence = header.sequence;
  if (sequence == sender.first_unapplied) ++sender.first_unapplied;
  // Rows need remembering only while an earlier datagram may still arrive.
  if (sequence < sender.first_unapplied) return;
  for (const Operation& operation : operations) {
    const auto* const update = std::get_if<UpdateFeatures>(&operation);
    if (update == nullptr) continue;
    for (const int64_t id : update->ids.As<int64_t>()) {
      Row row = RowOf(*update, id, update->add);
      uint64_t& writer = sender.last_writer[row];
      writer = std::max(writer, sequence);
      sender.writes.emplace_back(sequence, std::move(row));
      ++remembered_rows_;
    }
  }
}

std::vector<CursorMove> Senders::CursorMoves() const {
  std::vector<CursorMove> moves;
  for (const uint64_t id : changed_cursors_) {
    const auto found = by_id_.find(id);
    moves.push_back({absl::StrCat(kPrefix, absl::Hex(id)),
                     found == by_id_.end()
                         ? std::nullopt
                         : std::optional(found->second->next)});
  }
  return moves;
}

void Senders::MarkCursorsStored() {
  for (const uint64_t id : std::exchange(changed_cursors_, {})) {
    if (by_id_.contains(id)) by_id_[id]->has_cursor = true;
  }
}

void Senders::ForgetRows(Sender& sender) {
  for (; !sender.writes.empty() &&
         sender.writes.front().first < sender.first_missing;
       sender.writes.pop_front(), --remembered_rows_) {
    const auto& [sequence, row] = sender.writes.front();
    const auto found = sender.last_writer.find(row);
    if (found != sender.last_writer.end() && found->second == sequence) {
      sender.last_writer.erase(found);
    }
  }
  if (sender.writes.empty()) sender.last_writer.rehash(0);
  sender.first_unapplied = sender.first_missing;
}

void Senders::Trim() {
  for (const uint64_t id : std::exchange(heard_since_trim_, {})) {
    ForgetRows(*by_id_.at(id));
  }
  for (auto sender = by_recency_.rbegin(); remembered_rows_ > kMaxRows;
       ++sender) {
    if (sender->writes.empty()) continue;
    sender->oldest_accepted = sender->first_missing = sender->next;
    ForgetRows(*sender);
  }
  for (; by_recency_.size() > kMaxSenders; by_recency_.pop_back()) {
    const Sender& sender = by_recency_.back();
    remembered_rows_ -= sender.writes.size();
    by_id_.erase(sender.id);
    // A stored cursor must be erased. Other senders leave nothing behind, or
    // senders of only bad datagrams would make the set grow without bound.
    if (sender.has_cursor) {
      changed_cursors_.insert(sender.id);
    } else {
      changed_cursors_.erase(sender.id);
    }
  }
}

}  // namespace aethergraph
