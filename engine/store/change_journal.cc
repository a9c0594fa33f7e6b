#include "engine/store/change_journal.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "absl/strings/str_cat.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"

namespace aethergraph {

ChangeJournal::ChangeJournal(uint64_t epoch)
    : known_since_(epoch), history_(Unpredictable() | 1) {}

uint32_t ChangeJournal::Mark(std::string_view attribute) {
  return std::max(1U, Crc32c(std::as_bytes(std::span(attribute))));
}

void ChangeJournal::EndEntry(uint64_t epoch, TypeId type, Subject subject,
                             uint32_t attribute) {
  const uint64_t begin =
      first_entry_ == num_entries_ ? first_id_ : entries_[num_entries_ - 1].end;
  if (begin == num_ids_) return;
  entries_.Writable(num_entries_) = {epoch, num_ids_, type, subject, attribute};
  ++num_entries_;
  while ((num_entries_ - first_entry_) * sizeof(Entry) +
             (num_ids_ - first_id_) * sizeof(uint64_t) >
         kMaxBytes) {
    const Entry& oldest = entries_[first_entry_++];
    first_id_ = oldest.end;
    known_since_ = oldest.epoch;
  }
  entries_.DropBefore(first_entry_);
  ids_.DropBefore(first_id_);
}

absl::Status ChangeJournal::ForEachSince(
    uint64_t epoch, absl::FunctionRef<bool(const Entry&)> wanted,
    absl::FunctionRef<absl::Status(const Entry&, uint64_t)> visit) const {
  if (epoch < known_since_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the changes since epoch ", epoch,
        " are no longer known, only those since epoch ", known_since_));
  }
  const auto all = std::views::iota(first_entry_, num_entries_);
  const auto later = std::ranges::partition_point(
      all, [&](uint64_t i) { return entries_[i].epoch <= epoch; });
  for (const uint64_t i : std::ranges::subrange(later, all.end())) {
    const Entry& entry = entries_[i];
    if (!wanted(entry)) continue;
    for (uint64_t at = i == first_entry_ ? first_id_ : entries_[i - 1].end;
         at < entry.end; ++at) {
      AG_RETURN_IF_ERROR(visit(entry, ids_[at]));
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
