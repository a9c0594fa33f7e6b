#include "engine/import/text/id_suspects.h"

#include <algorithm>
#include <string>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/import/text/columns.h"

namespace aethergraph {
namespace {

uint64_t Hash(uint64_t number) { return Random(number).Next(); }

bool IsNamedLikeIds(const TableInfo& table, size_t column) {
  if (table.names.empty()) return false;
  const std::string name = NormalizeName(table.names[column]);
  return name.ends_with("id") || name.ends_with("idx") ||
         name.ends_with("key") || IsNodeColumnName(table.names[column]);
}

}  // namespace

IdSuspects::IdSuspects(const RowLayout& layout, RowPosition position)
    : position_(position) {
  for (const size_t column : layout.suspects) suspects_.push_back({column});
}

void IdSuspects::Add(Cells row) {
  size_t kept = 0;
  for (Suspect suspect : suspects_) {
    if (suspect.column >= row.size()) continue;
    const Integer value = ToInteger(row[suspect.column]).value_or(-1);
    if (value < 0 || (rows_ > 0 && value == suspect.last)) continue;
    if (rows_ == 0) suspect.first = value;
    suspect.ascends &= rows_ == 0 || value > suspect.last;
    suspect.last = value;
    suspect.hash_sum += Hash(value);
    suspects_[kept++] = suspect;
  }
  suspects_.resize(kept);
  ++rows_;
}

absl::Status IdSuspects::Judge(std::span<IdSuspects> blocks,
                               const RowLayout& layout, TableInfo& table) {
  std::ranges::sort(blocks, {}, &IdSuspects::position_);
  std::vector<Suspect> suspects;
  uint64_t rows = 0;
  for (const IdSuspects& block : blocks) {
    if (block.rows_ == 0) continue;
    std::vector<Suspect> joined;
    for (Suspect next : block.suspects_) {
      if (rows > 0) {
        const auto before =
            std::ranges::find(suspects, next.column, &Suspect::column);
        if (before == suspects.end()) continue;
        next.ascends &= before->ascends && before->last < next.first;
        next.hash_sum += before->hash_sum;
      }
      joined.push_back(next);
    }
    suspects = std::move(joined);
    rows += block.rows_;
  }
  if (suspects.empty() || rows < 2) return absl::OkStatus();

  uint64_t from_zero = 0;
  for (uint64_t i = 0; i < rows; ++i) from_zero += Hash(i);
  const uint64_t from_one = from_zero - Hash(0) + Hash(rows);
  constexpr std::string_view kAdvice =
      "; name the column of ids with --id-column, or pass --id-column none";
  for (const Suspect& suspect : suspects) {
    const bool named = IsNamedLikeIds(table, suspect.column);
    const bool is_first = suspect.column == layout.suspects[0];
    const bool counts_from_zero = suspect.hash_sum == from_zero;
    // Two rows have the numbers 0 and 1 by chance too often.
    const bool numbers_rows =
        (counts_from_zero || suspect.hash_sum == from_one) &&
        (named || rows > 2);
    const std::string column = "column " + ColumnLabel(table, suspect.column);
    if (numbers_rows && !suspect.ascends &&
        (named || (is_first && counts_from_zero && !layout.id))) {
      return Invalid(table.name, ": ", column,
                     " has each node's number once, so it may hold the ids",
                     kAdvice);
    }
    const bool changes_nothing =
        counts_from_zero && suspect.ascends &&
        !std::ranges::contains(layout.values, suspect.column);
    const bool is_telling = is_first || (!table.names.empty() && rows > 3);
    if ((named || (numbers_rows && is_telling)) && !changes_nothing) {
      table.notes.push_back(absl::StrCat(
          column, " may hold the nodes' ids, but was not read as ids",
          kAdvice));
      break;
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
