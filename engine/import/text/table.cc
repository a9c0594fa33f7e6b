#include "engine/import/text/table.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/str_join.h"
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
      const absl::StatusOr<std::unique_ptr<Block>> block = NextBlock(*source);
      if (!block.ok() || *block == nullptr) {
        Close(source, UINT64_MAX, block.status());
        continue;
      }
      const absl::Status status =
          read({source->index, source->table->info, **block});
      if (!status.ok()) Close(source, (*block)->first_row, status);
      AG_RETURN_IF_ERROR(job.Advance((*block)->size));
    }
    return absl::OkStatus();
  }

  absl::Status failure() const {
    return failure_.value.value_or(absl::OkStatus());
  }

 private:
  // One table, which the first thread to need a block of it opens.
  struct Source {
    const size_t index;
    std::mutex mutex;
    std::shared_ptr<Table> table;
    bool ended = false;
  };

  // Picks the table that a thread reads next: `last` if that is unfinished, or
  // else an unopened table, or else the earliest unfinished one. Returns null
  // when none is left.
  std::shared_ptr<Source> Choose(const std::shared_ptr<Source>& last) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::contains(open_sources_, last)) return last;
    if (next_ < count_ && !failure_.value) {
      return open_sources_.emplace_back(std::make_shared<Source>(next_++));
    }
    return open_sources_.empty() ? nullptr : open_sources_.front();
  }

  absl::StatusOr<std::unique_ptr<Block>> NextBlock(Source& source) {
    const std::scoped_lock lock(source.mutex);
    if (std::exchange(source.ended, true)) return nullptr;
    if (source.table == nullptr) {
      AG_ASSIGN_OR_RETURN(source.table, open_(source.index));
    }
    AG_ASSIGN_OR_RETURN(std::unique_ptr<Block> block, source.table->Next());
    source.ended = block == nullptr;
    return block;
  }

  // Stops handing out blocks of `source`. If `status` is an error, records it
  // at `row` and also abandons all later tables. Earlier tables are still read,
  // since they may hold an earlier error.
  void Close(const std::shared_ptr<Source>& source, uint64_t row,
             const absl::Status& status) {
    const std::scoped_lock lock(mutex_);
    if (!status.ok()) failure_.Offer({status, {source->index, row}});
    std::erase_if(open_sources_, [&](const std::shared_ptr<Source>& other) {
      return other == source || (!status.ok() && other->index > source->index);
    });
  }

  const size_t count_;
  const OpenTable open_;

  std::mutex mutex_;
  size_t next_ = 0;  // The index of the first table that no thread has taken.
  std::vector<std::shared_ptr<Source>> open_sources_;
  Earliest<absl::Status> failure_;
};

}  // namespace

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
