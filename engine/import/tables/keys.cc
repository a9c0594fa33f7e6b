#include "engine/import/tables/keys.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_replace.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// pandas holds a column of integers as floats if any is missing.
Cell WholeIfPossible(const Cell& cell) {
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr || *real != std::trunc(*real) ||
      std::abs(*real) >= 0x1p53) {
    return cell;
  }
  return static_cast<int64_t>(*real);
}

}  // namespace

KeyReader::KeyReader(const KeyColumns& key, std::span<const size_t> positions,
                     const ScannedBlock& scanned, GraphBuilder& builder)
    : key_(key),
      positions_(positions),
      scanned_(scanned),
      builder_(builder),
      tokens_(builder.numbering(key.type), key.role, scanned) {
  if (key.index != nullptr) lookups_.emplace(*key.index);
}

Cell KeyReader::IdOf(Cells row) {
  if (positions_.size() == 1) return WholeIfPossible(row[positions_[0]]);
  // The parts are joined by bars, with a backslash before any bar or backslash
  // of their own, so that different keys never give the same text.
  joined_.clear();
  for (const size_t i : positions_) {
    absl::StrAppend(&joined_, joined_.empty() ? "" : "|",
                    absl::StrReplaceAll(ToText(WholeIfPossible(row[i])),
                                        {{"\\", "\\\\"}, {"|", "\\|"}}));
  }
  return std::string_view(joined_);
}

absl::StatusOr<Buffer> KeyReader::Finish(std::span<const uint64_t> row_numbers,
                                         LeftOut& unknown) && {
  if (!lookups_) {
    AG_ASSIGN_OR_RETURN(const std::vector<NodeId> tokens,
                        std::move(tokens_).Finish());
    return builder_.StoreTokens(key_.type, tokens);
  }
  const NodeIndex::Lookups::Found found = std::move(*lookups_).Finish();
  if (found.unknown > 0) {
    const NodeSpec& nodes = key_.nodes;
    const uint64_t row = row_numbers[found.first_unknown];
    const std::string cause = absl::StrCat(
        scanned_.table.Place(row), ": ", key_.key, " ", Quote(found.first_id),
        nodes.id.empty() ? " is not the number of a row" : " is not",
        " in the table of ", Quote(nodes.type));
    if (nodes.unknown_ids != UnknownIds::kDrop) {
      return Invalid(cause,
                     "; for that type, set unknown_ids = \"drop\" to "
                     "leave such edges out, or \"add\" to add their nodes");
    }
    unknown.Add({found.unknown, {cause, {scanned_.index, row}}});
  }
  return builder_.slabs().Store(found.nodes);
}

}  // namespace aethergraph
