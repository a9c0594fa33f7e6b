#include "engine/import/building/labels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "engine/base/status.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

// Replaces each entry number in `rows` with the rank of its class name, and
// returns the sorted names.
std::vector<std::string> NumberClasses(Dictionary::Entries classes,
                                       AttributeRows& rows) {
  std::vector<std::string> names(classes.size());
  for (uint32_t entry = 0; entry < names.size(); ++entry) {
    names[entry] = classes[entry];
  }
  std::ranges::sort(names);
  std::vector<uint32_t> ranks(names.size());
  for (uint32_t entry = 0; entry < names.size(); ++entry) {
    ranks[entry] =
        std::ranges::lower_bound(names, classes[entry]) - names.begin();
  }
  for (const AttributeRows::Piece& piece : rows.pieces) {
    for (double& value : piece.values.As<double>()) {
      if (!std::isnan(value)) value = ranks[static_cast<size_t>(value)];
    }
  }
  return names;
}

// Whether no other label equals the first, which suggests that it is a header.
bool FirstLabelIsUnique(const AttributeRows& rows) {
  const double first = rows.pieces[0].values.As<double>()[0];
  int64_t count = 0;
  for (const AttributeRows::Piece& piece : rows.pieces) {
    count += std::ranges::count(piece.values.As<double>(), first);
  }
  return count == 1;
}

bool AreIntegers(const AttributeRows::Piece& piece) {
  return std::ranges::all_of(piece.values.As<double>(), [](double value) {
    return std::isnan(value) ||
           (value == std::trunc(value) && std::abs(value) < 0x1p53);
  });
}

}  // namespace

absl::Status Labels::Values::Add(const Cell& cell, uint64_t row) {
  const absl::StatusOr<double> number = ToDouble(cell);
  values_.push_back(number.value_or(static_cast<double>(names_.ends.size())));
  if (std::isnan(values_.back())) return absl::OkStatus();
  if (!number.ok()) names_.Add(ToText(cell));
  if (Tally& tally = tallies_[number.ok() ? 0 : 1]; tally.count++ == 0) {
    tally.first = {
        absl::StrCat(scanned_.table.Place(row), ": ", Quote(ToText(cell))),
        scanned_.position()};
  }
  return absl::OkStatus();
}

absl::StatusOr<Buffer> Labels::Values::Finish(Slabs& slabs) && {
  AG_ASSIGN_OR_RETURN(const std::vector<uint32_t> entries,
                      labels_.classes_.Intern(names_));
  for (double& value : values_) {
    if (tallies_[0].count == 0 && !std::isnan(value)) {
      value = entries[static_cast<size_t>(value)];
    }
  }
  const MutexLock lock(labels_.mutex_);
  for (size_t i = 0; i < tallies_.size(); ++i) {
    labels_.tallies_[i].count += tallies_[i].count;
    labels_.tallies_[i].first.Offer(tallies_[i].first);
  }
  return slabs.Store(values_);
}

absl::Status Labels::Finish(AttributeRows& rows) const {
  const MutexLock lock(mutex_);
  const auto& [numbers, names] = tallies_;
  if (numbers.first.value && names.first.value) {
    return names.count <= numbers.count
               ? Invalid(*names.first.value,
                         " is not a number, as other labels are")
               : Invalid(*numbers.first.value,
                         " is a number, but other labels are names");
  }
  if (names.count > 0) {
    const Dictionary::Entries classes = classes_.entries();
    rows.may_have_header =
        !rows.has_ids && rows.table.names.empty() && FirstLabelIsUnique(rows);
    rows.table.notes.push_back(absl::StrCat(
        "its ", classes.size(),
        " classes are numbered from 0 in the order of their names: ",
        QuoteSome(NumberClasses(classes, rows))));
  }
  if (rows.info.row_shape == Shape{1}) rows.info.row_shape.clear();
  const bool integers = std::ranges::all_of(rows.pieces, AreIntegers);
  rows.info.dtype = integers ? DType::kInt64 : DType::kFloat32;
  // Convert in place, which works because neither type is larger than a double.
  const size_t size = SizeOf(rows.info.dtype);
  for (AttributeRows::Piece& piece : rows.pieces) {
    std::byte* out = piece.values.data();
    for (const double value : piece.values.As<double>()) {
      if (integers) {
        const int64_t label =
            std::isnan(value) ? -1 : static_cast<int64_t>(value);
        std::memcpy(out, &label, size);
      } else {
        AG_RETURN_IF_ERROR(
            At(rows.table.name, StoreFloat(value, DType::kFloat32, out)));
      }
      out += size;
    }
    piece.values = piece.values.Slice(0, out - piece.values.data());
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
