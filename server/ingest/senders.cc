#include "server/ingest/senders.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <variant>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr std::string_view kPrefix = "sender/";

absl::Status KeepRows(const std::vector<size_t>& kept, Array& array) {
  const size_t row_bytes = array.row_bytes();
  AG_ASSIGN_OR_RETURN(Buffer data, Allocate(kept.size() * row_bytes));
  for (std::byte* out = data.data(); const size_t row : kept) {
    out = std::copy_n(array.data.data() + row * row_bytes, row_bytes, out);
  }
  array.shape[0] = kept.size();
  array.data = std::move(data);
  return absl::OkStatus();
}

}  // namespace

Senders::Senders(const Cursors& stored) {
  for (const auto& [name, next] : stored) {
    std::string_view digits = name;
    if (uint64_t id = 0; absl::ConsumePrefix(&digits, kPrefix) &&
                         absl::SimpleHexAtoi(digits, &id)) {
      Sender& sender = Find(id);
      sender.next = sender.floor = sender.awaited = sender.unapplied = next;
      sender.stored = true;
    }
  }
}

Senders::Sender& Senders::Find(uint64_t id) {
  const auto [entry, is_new] = by_id_.try_emplace(id);
  if (is_new) entry->second = recent_.insert(recent_.begin(), Sender{id});
  recent_.splice(recent_.begin(), recent_, entry->second);
  return recent_.front();
}

bool Senders::WouldSkip(const DatagramHeader& header) const {
  const auto found = by_id_.find(header.sender);
  return header.sequence > (found == by_id_.end() ? 0 : found->second->next);
}

Senders::Arrival Senders::Arrive(const DatagramHeader& header) {
  Sender& sender = Find(header.sender);
  const uint64_t sequence = header.sequence;
  if (sequence < sender.floor) return {Order::kTooLate};
  Arrival arrival = {Order::kLate};
  if (sequence >= sender.next) {
    arrival = {Order::kNewest, sequence - sender.next};
    for (uint64_t i = std::min(arrival.skipped, kWindow); i > 0; --i) {
      sender.came[(sequence - i) % kWindow] = false;
    }
    sender.next = sequence + 1;
    sender.floor =
        std::max(sender.floor, sender.next - std::min(sender.next, kWindow));
    moved_.insert(sender.id);
  } else if (sender.came[sequence % kWindow]) {
    return {Order::kRepeat};
  }
  sender.came[sequence % kWindow] = true;
  sender.awaited = std::max(sender.awaited, sender.floor);
  while (sender.awaited < sender.next &&
         sender.came[sender.awaited % kWindow]) {
    ++sender.awaited;
  }
  heard_.insert(sender.id);
  return arrival;
}

absl::StatusOr<uint64_t> Senders::RemoveLateRows(
    const DatagramHeader& header, std::vector<Operation>& operations) {
  Sender& sender = *by_id_.at(header.sender);
  const uint64_t sequence = header.sequence;
  // In order, with none missing, nothing needs to be remembered.
  const bool may_be_followed = sequence > sender.unapplied;
  if (sequence == sender.unapplied) ++sender.unapplied;
  if (!may_be_followed && sender.writers.empty()) return 0;
  uint64_t removed = 0;
  for (Operation& operation : operations) {
    auto* const update = std::get_if<UpdateFeatures>(&operation);
    if (update == nullptr) continue;
    std::vector<size_t> kept;
    for (size_t i = 0; i < update->ids.rows(); ++i) {
      Row row = {update->type.kind, update->type.index, update->rows.name,
                 update->ids.As<int64_t>()[i]};
      uint64_t& writer = sender.writers[row];
      if (writer > sequence) continue;
      writer = sequence;
      sender.written.emplace_back(sequence, std::move(row));
      ++rows_;
      kept.push_back(i);
    }
    if (kept.size() == update->ids.rows()) continue;
    removed += update->ids.rows() - kept.size();
    AG_RETURN_IF_ERROR(KeepRows(kept, update->ids));
    AG_RETURN_IF_ERROR(KeepRows(kept, update->rows.values));
  }
  return removed;
}

std::vector<CursorMove> Senders::Moves() const {
  std::vector<CursorMove> moves;
  for (const uint64_t id : moved_) {
    const auto found = by_id_.find(id);
    moves.push_back({absl::StrCat(kPrefix, absl::Hex(id)),
                     found == by_id_.end()
                         ? std::nullopt
                         : std::optional(found->second->next)});
  }
  return moves;
}

void Senders::Stored() {
  for (const uint64_t id : std::exchange(moved_, {})) {
    if (by_id_.contains(id)) by_id_[id]->stored = true;
  }
}

void Senders::ForgetRows(Sender& sender) {
  for (;
       !sender.written.empty() && sender.written.front().first < sender.awaited;
       sender.written.pop_front(), --rows_) {
    const auto& [sequence, row] = sender.written.front();
    const auto found = sender.writers.find(row);
    if (found != sender.writers.end() && found->second == sequence) {
      sender.writers.erase(found);
    }
  }
  if (sender.written.empty()) sender.writers.rehash(0);
  sender.unapplied = sender.awaited;
}

void Senders::Trim() {
  for (const uint64_t id : std::exchange(heard_, {})) {
    ForgetRows(*by_id_.at(id));
  }
  for (auto sender = recent_.rbegin(); rows_ > kMaxRows; ++sender) {
    if (sender->written.empty()) continue;
    sender->floor = sender->awaited = sender->next;
    ForgetRows(*sender);
  }
  for (; recent_.size() > kMaxSenders; recent_.pop_back()) {
    const Sender& sender = recent_.back();
    rows_ -= sender.written.size();
    by_id_.erase(sender.id);
    // Without a cursor to erase, senders of nothing good would pile up here.
    if (sender.stored) {
      moved_.insert(sender.id);
    } else {
      moved_.erase(sender.id);
    }
  }
}

}  // namespace aethergraph
