#include "engine/import/text/table.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Hands out the blocks of several tables to the threads of ScanTables.
class Scanner {
 public:
  Scanner(size_t count, OpenTable open) : count_(count), open_(open) {}

  // Reads blocks until none is left. Every thread runs this. It returns only
  // errors from the job; errors in the input are kept for failure().
  absl::Status Work(absl::FunctionRef<absl::Status(const ScannedBlock&)> read,
                    Job& job) {
    for (std::shared_ptr<Source> source;
         (source = Choose(source)) != nullptr;) {
      const absl::StatusOr<TakenBlock> taken = TakeBlock(*source);
      if (!taken.ok() || taken->block == nullptr) {
        Close(source, UINT64_MAX, taken.status());
        continue;
      }
      Block& block = *taken->block;
      const absl::Status status = read({source->index, *taken->table, block});
      if (!status.ok()) Close(source, block.first_row, status);
      AG_RETURN_IF_ERROR(job.Advance(block.size));
    }
    return absl::OkStatus();
  }

  absl::Status failure() const {
    const MutexLock lock(mutex_);
    return failure_.value.value_or(absl::OkStatus());
  }

 private:
  // One table, which the first thread to need a block of it opens.
  struct Source {
    const size_t index;
    Mutex mutex;
    std::shared_ptr<Table> table ABSL_GUARDED_BY(mutex);
    bool ended ABSL_GUARDED_BY(mutex) = false;
  };

  // A block, with what is needed to parse it without its source's lock.
  struct TakenBlock {
    std::unique_ptr<Block> block;  // Null if the table has ended.
    const TableInfo* table = nullptr;
  };

  // Picks the table that a thread reads next: `last` if that is unfinished, or
  // else an unopened table, or else the earliest unfinished one. Returns null
  // when none is left.
  std::shared_ptr<Source> Choose(const std::shared_ptr<Source>& last) {
    const MutexLock lock(mutex_);
    if (std::ranges::contains(open_sources_, last)) return last;
    if (next_ < count_ && !failure_.value) {
      return open_sources_.emplace_back(std::make_shared<Source>(next_++));
    }
    return open_sources_.empty() ? nullptr : open_sources_.front();
  }

  absl::StatusOr<TakenBlock> TakeBlock(Source& source) {
    const MutexLock lock(source.mutex);
    // An error below leaves the source marked as ended.
    if (std::exchange(source.ended, true)) return TakenBlock();
    if (source.table == nullptr) {
      AG_ASSIGN_OR_RETURN(source.table, open_(source.index));
    }
    AG_ASSIGN_OR_RETURN(std::unique_ptr<Block> block, source.table->Next());
    source.ended = block == nullptr;
    return TakenBlock{std::move(block), &source.table->info};
  }

  // Stops handing out blocks of `source`. If `status` is an error, records it
  // at `row` and also abandons all later tables. Earlier tables are still read,
  // since they may hold an earlier error.
  void Close(const std::shared_ptr<Source>& source, uint64_t row,
             const absl::Status& status) {
    const MutexLock lock(mutex_);
    if (!status.ok()) failure_.Offer({status, {source->index, row}});
    std::erase_if(open_sources_, [&](const std::shared_ptr<Source>& other) {
      return other == source || (!status.ok() && other->index > source->index);
    });
  }

  const size_t count_;
  const OpenTable open_;

  mutable Mutex mutex_;
  // The index of the first table that no thread has taken.
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::shared_ptr<Source>> open_sources_ ABSL_GUARDED_BY(mutex_);
  Earliest<absl::Status> failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::string TableInfo::Place(uint64_t row) const {
  if (parts.empty()) return absl::StrCat(name, ", ", Row(row));
  return absl::StrCat(name, name.ends_with('/') ? "" : "/",
                      parts[row / kRowsPerPart], ", ", unit, " ",
                      row % kRowsPerPart);
}

std::string TableInfo::Row(uint64_t row) const {
  if (parts.empty()) return absl::StrCat(unit, " ", row);
  return absl::StrCat(unit, " ", row % kRowsPerPart, " of ",
                      parts[row / kRowsPerPart]);
}

std::string QuoteSome(std::span<const std::string> texts) {
  const size_t shown = std::min<size_t>(texts.size(), 12);
  return absl::StrCat(
      absl::StrJoin(texts.first(shown), ", ",
                    [](std::string* out, std::string_view text) {
                      out->append(Quote(text));
                    }),
      shown < texts.size()
          ? absl::StrCat(" and ", texts.size() - shown, " more")
          : "");
}

absl::Status ScanTables(
    size_t count, OpenTable open,
    absl::FunctionRef<absl::Status(const ScannedBlock&)> read, Job& job) {
  Scanner scanner(count, open);
  AG_RETURN_IF_ERROR(job.ForEach(
      job.threads(), [&](size_t) { return scanner.Work(read, job); }));
  return scanner.failure();
}

}  // namespace aethergraph
