#include "engine/import/tables/attribute_block.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"
#include "engine/import/text/time_column.h"
#include "engine/memory/numbers.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

using AttributeKind = AttributeSpec::Kind;
using ValueKind = Value::Kind;

// A block with at most this many values also keeps them as text, because a few
// titles such as 1984 do not show that their column is one of numbers.
constexpr uint64_t kTooFewToTell = 1024;

// Returns the number in a cell, or 0 if it is missing.
template <class T>
T NumberOf(const Cell& cell) {
  if (const auto* real = std::get_if<double>(&cell)) {
    return static_cast<T>(*real);
  }
  if (const auto* whole = std::get_if<int64_t>(&cell)) {
    return static_cast<T>(*whole);
  }
  const auto* large = std::get_if<uint64_t>(&cell);
  return large != nullptr ? static_cast<T>(*large) : 0;
}

// Whether the cell is missing, or a whole number that a T holds.
template <class T>
bool FitsIn(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) {
    return std::in_range<T>(*whole);
  }
  if (std::holds_alternative<std::string_view>(cell)) return true;
  const absl::StatusOr<Integer> whole = ToInteger(cell);
  return whole.ok() && *whole == static_cast<T>(*whole);
}

}  // namespace

void ColumnFacts::Add(const ColumnFacts& other) {
  tally.Add(other.tally);
  for (size_t i = 0; i < marks.size(); ++i) marks[i].Offer(other.marks[i]);
  beyond_float32.Offer(other.beyond_float32);
  beyond_float64.Offer(other.beyond_float64);
  for (const auto& [width, first] : other.widths) widths[width].Offer(first);
}

absl::Status AttributeBlock::AddSeveral(Cells row) {
  const size_t first = source_.positions[0];
  const std::string& split = source_.spec.split;
  const auto* text = std::get_if<std::string_view>(&row[first]);
  if (source_.nested) {
    for (const Cell& item : TypedTable::ItemsOf(row, first)) Add(item);
  } else if (split.empty()) {
    for (const size_t position : source_.positions) Add(row[position]);
  } else if (!IsMissing(row[first])) {
    if (text == nullptr) {
      Add(row[first]);
    } else if (text->size() > kMaxRaggedRowBytes) {
      return OverLimit(Quote(source_.spec.name),
                       ": a cell to split has at most ", kMaxRaggedRowBytes,
                       " bytes");
    } else {
      for (const std::string_view item : absl::StrSplit(*text, split)) {
        // Any run of spaces separates two items.
        if (!item.empty() || split != " ") Add(item);
      }
    }
  }
  ends_.push_back(cells_.size());
  return absl::OkStatus();
}

Earliest<Example> AttributeBlock::ExampleAt(size_t cell) const {
  const uint64_t row =
      row_numbers_[ends_.empty()
                       ? cell
                       : std::ranges::upper_bound(ends_, cell) - ends_.begin()];
  return {Example{scanned_.table.Place(row), ToText(cells_[cell])},
          {scanned_.index, row}};
}

absl::Status AttributeBlock::FailAt(size_t cell,
                                    const absl::Status& cause) const {
  return At(absl::StrCat(ExampleAt(cell).value.value_or(Example()).place, ": ",
                         Quote(source_.spec.name)),
            cause);
}

std::vector<Value> AttributeBlock::Parse() {
  std::vector<Value> values;
  values.reserve(cells_.size());
  for (size_t i = 0; i < cells_.size(); ++i) {
    values.push_back(source_.unparsed ? ParseValue(cells_[i], source_.decimal)
                                      : TypedValue(cells_[i]));
    facts_.tally.Count(values[i].kind, [&] { return ExampleAt(i); });
    Earliest<Example>& first = facts_.marks[std::to_underlying(values[i].mark)];
    if (!first.value) first = ExampleAt(i);
  }
  return values;
}

absl::Status AttributeBlock::StoreText(Slabs& slabs,
                                       AttributePiece& piece) const {
  const bool is_list = !ends_.empty();
  Texts rows;
  for (size_t row = 0, i = 0; row < piece.rows; ++row) {
    const size_t begin = rows.bytes.size();
    for (; i < (is_list ? ends_[row] : row + 1); ++i) {
      const auto* text = std::get_if<std::string_view>(&cells_[i]);
      if (text == nullptr) {
        if (!IsMissing(cells_[i])) rows.bytes += ToText(cells_[i]);
      } else if (!IsUtf8(*text)) {
        return FailAt(
            i, Invalid(Quote(*text), " is not UTF-8; save the table as UTF-8"));
      } else if (*text != "\\N" || !source_.unparsed) {
        rows.bytes += *text;
      }
      if (is_list) rows.bytes += static_cast<char>(kItemEnd);
      if (rows.bytes.size() - begin > kMaxRaggedRowBytes) {
        return FailAt(
            i, OverLimit("a row has at most ", kMaxRaggedRowBytes, " bytes"));
      }
    }
    rows.ends.push_back(rows.bytes.size());
  }
  AG_ASSIGN_OR_RETURN(piece.text_bytes, slabs.Store(rows.bytes));
  std::vector<RowSpan> spans(piece.rows);
  for (size_t row = 0, begin = 0; row < piece.rows; begin = rows.ends[row++]) {
    spans[row] =
        piece.text_bytes.bytes().subspan(begin, rows.ends[row] - begin);
  }
  AG_ASSIGN_OR_RETURN(piece.texts, slabs.Store(spans));
  return absl::OkStatus();
}

absl::Status AttributeBlock::StoreTimes(Cells times, Slabs& slabs,
                                        AttributePiece& piece) const {
  // Integers, the commonest times, are stored as they are.
  std::vector<int64_t> integers;
  integers.reserve(times.size());
  for (const Cell& time : times) {
    if (const auto* whole = std::get_if<int64_t>(&time)) {
      integers.push_back(*whole);
    }
  }
  const bool all_integers = !times.empty() && integers.size() == times.size();
  TimeColumn column(source_.time_digits);
  for (size_t i = 0; i < times.size() && !all_integers; ++i) {
    const auto* text = std::get_if<std::string_view>(&times[i]);
    const absl::Status status =
        IsMissing(times[i])
            ? Invalid(
                  "it is missing; to allow that, list it in attributes "
                  "with a dtype and a value for missing")
            : column.Add(text != nullptr ? absl::StripAsciiWhitespace(*text)
                                         : times[i]);
    if (!status.ok()) return FailAt(i, status);
  }
  AG_ASSIGN_OR_RETURN(Buffer data,
                      slabs.Store(all_integers ? integers : column.values()));
  piece.values = Array{DType::kInt64, {times.size()}, std::move(data)};
  piece.time_digits = all_integers ? TimeColumn::kIntegers : column.digits();
  return absl::OkStatus();
}

absl::Status AttributeBlock::StoreDates(std::span<const Value> values,
                                        Slabs& slabs,
                                        AttributePiece& piece) const {
  std::vector<Cell> times(values.size(), absl::UnixEpoch());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].kind == ValueKind::kDate) {
      times[i] = values[i].cell;
    } else if (values[i].kind != ValueKind::kMissing) {
      return FailAt(i, Invalid(Quote(ToText(cells_[i])),
                               " is not an ISO 8601 date, such as 2024-01-31"));
    }
  }
  return StoreTimes(times, slabs, piece);
}

absl::Status AttributeBlock::CheckNumber(const Value& value,
                                         size_t cell) const {
  const char* flaw = nullptr;
  if (value.kind == ValueKind::kWord || value.kind == ValueKind::kDate) {
    flaw = " is not a number; if it stands for none, list it in null";
  } else if (value.kind == ValueKind::kTwoWays) {
    flaw = " can be read two ways; set decimal = \".\" or \",\"";
  } else if (source_.kind == AttributeKind::kWeight) {
    const double weight = value.kind == ValueKind::kMissing
                              ? source_.spec.missing.value_or(NAN)
                              : NumberOf<double>(value.cell);
    if (!std::isfinite(weight)) {
      flaw = " is not a finite number";
    } else if (weight < 0) {
      flaw =
          " is negative, and cannot be sampled by; list the column in "
          "attributes instead";
    }
  }
  if (flaw == nullptr) return absl::OkStatus();
  return FailAt(cell, Invalid(Quote(ToText(cells_[cell])), flaw));
}

// Reads the values as `Wide`, which is the C++ type of `wide`, and narrows
// them.
template <class Wide>
absl::Status AttributeBlock::StoreAs(std::span<const Value> values, DType wide,
                                     DType dtype, Slabs& slabs,
                                     AttributePiece& piece) const {
  std::vector<Wide> numbers(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if constexpr (std::integral<Wide>) {
      if (!FitsIn<Wide>(values[i].cell)) {
        return FailAt(i, Invalid(ToText(cells_[i]), " cannot be stored as ",
                                 NameOf(dtype)));
      }
    }
    numbers[i] = NumberOf<Wide>(values[i].cell);
  }
  const auto convert = [&](std::span<const Wide> some) {
    return ConvertNumbers({wide, {some.size()}, Buffer::Borrow(some)}, dtype);
  };
  absl::StatusOr<Array> narrow = convert(numbers);
  for (size_t i = 0; !narrow.ok() && i < numbers.size(); ++i) {
    const absl::Status status = convert({&numbers[i], 1}).status();
    if (!status.ok()) return FailAt(i, status);
  }
  AG_RETURN_IF_ERROR(narrow.status());
  AG_ASSIGN_OR_RETURN(narrow->data, slabs.Store(narrow->data.bytes()));
  piece.values = *std::move(narrow);
  return absl::OkStatus();
}

absl::Status AttributeBlock::StoreNumbers(std::span<const Value> values,
                                          DType dtype, Slabs& slabs,
                                          AttributePiece& piece) {
  const Tally& tally = facts_.tally;
  if (source_.kind == AttributeKind::kWeight ||
      tally[ValueKind::kTwoWays] > 0 ||
      tally.numbers() + tally[ValueKind::kBool] < tally.present()) {
    for (size_t i = 0; i < values.size(); ++i) {
      AG_RETURN_IF_ERROR(CheckNumber(values[i], i));
    }
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const auto number = NumberOf<double>(values[i].cell);
    if (std::abs(number) <= 0x1p24) continue;
    if (!facts_.beyond_float32.value && static_cast<float>(number) != number) {
      facts_.beyond_float32 = ExampleAt(i);
    }
    if (!facts_.beyond_float64.value && std::abs(number) >= 0x1p53 &&
        values[i].kind != ValueKind::kReal) {
      facts_.beyond_float64 = ExampleAt(i);
    }
  }
  // Vectors become q8 only once they are whole; see AttributeColumn.
  if (dtype == DType::kQ8) dtype = DType::kFloat32;
  if (IsFloat(dtype)) {
    return StoreAs<double>(values, DType::kFloat64, dtype, slabs, piece);
  }
  return dtype == DType::kUInt64
             ? StoreAs<uint64_t>(values, DType::kUInt64, dtype, slabs, piece)
             : StoreAs<int64_t>(values, DType::kInt64, dtype, slabs, piece);
}

absl::Status AttributeBlock::StoreByCells(std::span<const Value> values,
                                          Slabs& slabs, AttributePiece& piece) {
  const Tally& tally = facts_.tally;
  const uint64_t present = tally.present();
  if (present == tally[ValueKind::kInteger]) {
    AG_RETURN_IF_ERROR(StoreNumbers(values, DType::kInt64, slabs, piece));
  } else if (present == tally[ValueKind::kInteger] + tally[ValueKind::kReal]) {
    AG_RETURN_IF_ERROR(StoreNumbers(
        values, source_.unparsed ? DType::kFloat32 : DType::kFloat64, slabs,
        piece));
  } else if (present == tally[ValueKind::kBool]) {
    AG_RETURN_IF_ERROR(StoreNumbers(values, DType::kBool, slabs, piece));
  } else if (present == tally[ValueKind::kDate]) {
    AG_RETURN_IF_ERROR(StoreDates(values, slabs, piece));
  }
  const bool may_be_text = source_.rows != AttributeSource::Rows::kVector &&
                           (!piece.values || present <= kTooFewToTell);
  return may_be_text ? StoreText(slabs, piece) : absl::OkStatus();
}

absl::StatusOr<AttributePiece> AttributeBlock::Finish(
    std::span<const uint64_t> row_numbers, Slabs& slabs) {
  row_numbers_ = row_numbers;
  for (size_t next = 0; Cell& cell : cells_) {
    if (auto* text = std::get_if<std::string_view>(&cell)) {
      *text = texts_[next++];
    }
  }
  AttributePiece piece = {.rows = row_numbers.size()};
  if (source_.kind == AttributeKind::kText) {
    AG_RETURN_IF_ERROR(StoreText(slabs, piece));
    return piece;
  }
  if (source_.kind == AttributeKind::kTime) {
    AG_RETURN_IF_ERROR(StoreTimes(cells_, slabs, piece));
    return piece;
  }
  const std::vector<Value> values = Parse();
  AG_RETURN_IF_ERROR(source_.kind == AttributeKind::kByColumn
                         ? StoreByCells(values, slabs, piece)
                     : source_.kind == AttributeKind::kDate
                         ? StoreDates(values, slabs, piece)
                         : StoreNumbers(values, source_.dtype, slabs, piece));
  if (!piece.values) return piece;
  std::vector<uint32_t> missing;
  for (size_t i = 0; missing.size() < facts_.tally[ValueKind::kMissing]; ++i) {
    if (values[i].kind == ValueKind::kMissing) missing.push_back(i);
  }
  AG_ASSIGN_OR_RETURN(piece.missing, slabs.Store(missing));
  std::vector<uint32_t> counts(ends_.size());
  for (size_t row = 0; row < counts.size(); ++row) {
    counts[row] = ends_[row] - (row == 0 ? 0 : ends_[row - 1]);
    if (source_.rows != AttributeSource::Rows::kVector) continue;
    const auto example = [&] {
      return Earliest<Example>{
          Example{scanned_.table.Place(row_numbers[row]), ""},
          {scanned_.index, row_numbers[row]}};
    };
    if (counts[row] == 0) {
      facts_.tally.Count(ValueKind::kMissing, example);
    } else if (facts_.widths.size() < 2 &&
               !facts_.widths.contains(counts[row])) {
      facts_.widths[counts[row]] = example();
    }
  }
  AG_ASSIGN_OR_RETURN(piece.counts, slabs.Store(counts));
  return piece;
}

}  // namespace aethergraph
