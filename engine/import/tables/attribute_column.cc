#include "engine/import/tables/attribute_column.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "engine/import/text/time_column.h"
#include "engine/memory/numbers.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

using AttributeKind = AttributeSpec::Kind;
using Rows = AttributeSource::Rows;
using ValueKind = Value::Kind;

// The value of a missing date, which NumPy and pandas read as NaT.
constexpr double kNoDate = -0x1p63;

std::string PlaceOf(const Earliest<Example>& at) {
  return at.value ? at.value->place : "";
}
std::string TextOf(const Earliest<Example>& at) {
  return at.value ? Quote(at.value->text) : "";
}

// Whether the text is such as "$12.50", "22/11/1995" or "22 Nov 1995".
bool LooksLikeNumberOrDate(std::string_view text) {
  return std::ranges::any_of(text, absl::ascii_isdigit) &&
         std::ranges::count_if(text, absl::ascii_isalpha) <= 3;
}

Earliest<Example> FirstOf(const Tally& tally,
                          std::initializer_list<ValueKind> kinds) {
  Earliest<Example> first;
  for (const ValueKind kind : kinds) first.Offer(tally.first(kind));
  return first;
}

}  // namespace

absl::Status AttributeColumn::Fail(const Earliest<Example>& at,
                                   const auto&... cause) const {
  return Invalid(PlaceOf(at), ": ", Quote(spec_.name), ": ", cause...);
}

absl::Status AttributeColumn::AddSource(const AttributeSource& source,
                                        const TableInfo& table) {
  has_semicolons_ |= source.has_semicolons;
  if (!rows_) {
    rows_ = source.rows;
    kind_ = source.kind;
    dtype_ = source.dtype;
    width_ = source.positions.size();
  }
  if (kind_ == AttributeKind::kByColumn) {
    kind_ = source.kind;
    dtype_ = source.dtype;
  }
  if (source.rows == *rows_ &&
      (source.kind == kind_ || source.kind == AttributeKind::kByColumn)) {
    return absl::OkStatus();
  }
  return Invalid(table.name, ": ", Quote(spec_.name),
                 " has another type than in the tables before it; set its "
                 "dtype, or vector");
}

void AttributeColumn::AddPiece(RowPosition position, AttributePiece piece,
                               const ColumnFacts& facts) {
  pieces_.emplace(position, std::move(piece));
  facts_.Add(facts);
}

absl::Status AttributeColumn::DecideKind() {
  const Tally& tally = facts_.tally;
  const uint64_t present = tally.present();
  const uint64_t words = tally[ValueKind::kWord];
  // A few words among numbers are more likely a mistake than a sign of text.
  if (kind_ == AttributeKind::kByColumn && 2 * words > present &&
      rows_ != Rows::kVector) {
    kind_ = AttributeKind::kText;
  }
  const Earliest<Example> number =
      FirstOf(tally, {ValueKind::kInteger, ValueKind::kReal, ValueKind::kCode,
                      ValueKind::kTwoWays});
  const Earliest<Example>& word = tally.first(ValueKind::kWord);
  const Earliest<Example>& flag = tally.first(ValueKind::kBool);
  const Earliest<Example>& date = tally.first(ValueKind::kDate);
  if (kind_ == AttributeKind::kText) {
    if (std::ranges::none_of(pieces_ | std::views::values, &Buffer::empty,
                             &AttributePiece::texts)) {
      return absl::OkStatus();
    }
    return Invalid(spec_.place,
                   ": some parts of the column are text, and others "
                   "are not; set dtype = \"text\" or a type of number");
  }
  if (spec_.kind != AttributeKind::kByColumn) return absl::OkStatus();

  std::vector<std::pair<uint64_t, const Earliest<Example>*>> groups = {
      {tally.numbers(), &number},
      {tally[ValueKind::kBool], &flag},
      {tally[ValueKind::kDate], &date},
      {words, &word}};
  std::ranges::stable_sort(groups, std::greater(),
                           [](const auto& group) { return group.first; });
  if (groups[1].first > 0) {
    const auto& [usual, odd] = std::pair(groups[0].second, groups[1].second);
    return Fail(*odd, TextOf(*odd), " is another kind of value than ",
                TextOf(*usual), " at ", PlaceOf(*usual),
                "; set dtype = \"text\", or if it stands for no value, list it "
                "in null");
  }
  if (word.value) {
    return Fail(word, TextOf(word), " is not a number, which a vector needs");
  }
  if (const auto& at = tally.first(ValueKind::kTwoWays); at.value) {
    return Fail(at, TextOf(at),
                " can be read two ways; set decimal = \".\" or "
                "\",\" for the table, or dtype = \"text\"");
  }
  if (std::ranges::any_of(pieces_ | std::views::values,
                          [](const auto& piece) { return !piece.values; })) {
    const auto& at = tally.first(ValueKind::kCode);
    return Fail(at, TextOf(at),
                " may be a number or a code; set dtype = "
                "\"text\" or a type of number");
  }
  if (date.value) {
    kind_ = AttributeKind::kDate;
  } else if (present > 0 && kind_ == AttributeKind::kDate) {
    return Invalid(spec_.place,
                   ": some parts of the column are dates, and "
                   "others are not");
  }
  return absl::OkStatus();
}

// Refuses "1.250" where there is a sign that it may be a whole number.
absl::Status AttributeColumn::CheckPoints() const {
  const auto& doubtful = facts_.first(Value::Mark::kPointOrThousands);
  const bool may_group =
      facts_.first(Value::Mark::kComma).value ||
      (has_semicolons_ && !facts_.first(Value::Mark::kPoint).value);
  if (!doubtful.value || !may_group) return absl::OkStatus();
  return Fail(doubtful, TextOf(doubtful),
              " can be read two ways; set decimal = \".\" or \",\" for the "
              "table");
}

absl::Status AttributeColumn::DecideDType() {
  const Earliest<Example>& missing = facts_.tally.first(ValueKind::kMissing);
  if (kind_ == AttributeKind::kDate || kind_ == AttributeKind::kTime) {
    dtype_ = DType::kInt64;
    return absl::OkStatus();
  }
  if (spec_.kind != AttributeKind::kByColumn) {
    if (dtype_ == DType::kQ8) dtype_ = DType::kFloat32;
    if (IsFloat(dtype_) || spec_.missing || !missing.value) {
      return absl::OkStatus();
    }
    return Fail(missing, "a value is missing, which ", NameOf(dtype_),
                " cannot show; set missing to a number that stands for it");
  }
  std::set<DType> dtypes;
  if (kind_ == AttributeKind::kNumber) dtypes.insert(dtype_);
  for (const AttributePiece& piece : pieces_ | std::views::values) {
    if (piece.values &&
        piece.values->rows() > piece.missing.As<uint32_t>().size()) {
      dtypes.insert(piece.values->dtype);
    }
  }
  dtype_ = dtypes.size() == 1                           ? *dtypes.begin()
           : dtypes.contains(DType::kFloat64)           ? DType::kFloat64
           : dtypes.empty() || IsFloat(*dtypes.begin()) ? DType::kFloat32
                                                        : DType::kInt64;
  if (IsFloat(dtype_) || spec_.missing || !missing.value) {
    return absl::OkStatus();
  }
  // As in pandas, integers with gaps become floats, so that a gap can be NaN.
  dtype_ = DType::kFloat64;
  if (!facts_.beyond_float64.value) return absl::OkStatus();
  return Fail(missing, "a value is missing, and float64 cannot hold ",
              TextOf(facts_.beyond_float64),
              "; set missing to a number that stands for it");
}

absl::Status AttributeColumn::Decide() {
  if (kind_ != AttributeKind::kTime) AG_RETURN_IF_ERROR(DecideKind());
  if (kind_ == AttributeKind::kText) return absl::OkStatus();
  AG_RETURN_IF_ERROR(CheckPoints());
  AG_RETURN_IF_ERROR(DecideDType());
  using Width = std::pair<uint64_t, Earliest<Example>>;
  std::vector<Width> widths(facts_.widths.begin(), facts_.widths.end());
  std::ranges::sort(widths, {},
                    [](const Width& width) { return width.second.position; });
  if (!widths.empty()) width_ = widths[0].first;
  if (widths.size() < 2) return absl::OkStatus();
  return Fail(widths[1].second, "there are ", widths[1].first, " values, but ",
              PlaceOf(widths[0].second), " has ", width_,
              "; for lists of any length, set vector = false");
}

int AttributeColumn::time_digits() const {
  int finest = TimeColumn::kIntegers;
  if (kind_ == AttributeKind::kText) return finest;
  for (const AttributePiece& piece : pieces_ | std::views::values) {
    finest = std::max(finest, piece.time_digits.value_or(finest));
  }
  return finest;
}

absl::StatusOr<Buffer> AttributeColumn::MissingValue() const {
  const double value =
      spec_.missing.value_or(kind_ == AttributeKind::kDate ? kNoDate
                             : IsFloat(dtype_)             ? NAN
                                                           : 0);
  AG_ASSIGN_OR_RETURN(const Buffer wide,
                      CopyOf(std::as_bytes(std::span(&value, 1))));
  AG_ASSIGN_OR_RETURN(const Array narrow,
                      At(spec_.place + ": missing",
                         ConvertNumbers({DType::kFloat64, {1}, wide}, dtype_)));
  return narrow.data;
}

void AttributeColumn::AddNotes(GraphBuilder& builder) const {
  const uint64_t gaps = facts_.tally[ValueKind::kMissing];
  if (gaps > 0 && !spec_.missing) {
    builder.Note(absl::StrCat(PlaceOf(facts_.tally.first(ValueKind::kMissing)),
                              ": ", Quote(spec_.name),
                              " is missing, here first and ", gaps,
                              " times in all; that is stored as ",
                              kind_ == AttributeKind::kDate
                                  ? "the lowest int64"
                                  : absl::StrCat("NaN, in ", NameOf(dtype_)),
                              ", unless missing gives a number"));
  }
  const bool is_wide = dtype_ == DType::kFloat64;
  if (const auto& at = is_wide ? facts_.beyond_float64 : facts_.beyond_float32;
      at.value && spec_.kind == AttributeKind::kByColumn &&
      (is_wide || dtype_ == DType::kFloat32)) {
    builder.Note(absl::StrCat(PlaceOf(at), ": ", Quote(spec_.name), ": ",
                              TextOf(at), " loses digits as ", NameOf(dtype_),
                              "; dtype = \"", is_wide ? "text" : "float64",
                              "\" keeps them"));
  }
}

absl::StatusOr<Buffer> AttributeColumn::FinishPiece(AttributePiece& piece,
                                                    int time_digits,
                                                    const Buffer& missing,
                                                    const Buffer& blank,
                                                    Slabs& slabs) const {
  if (!piece.values) return Invalid("the column has no numbers");
  Array& values = *piece.values;
  if (piece.time_digits) {
    AG_RETURN_IF_ERROR(
        Rescale(values.As<int64_t>(), *piece.time_digits, time_digits));
  }
  if (values.dtype != dtype_) {
    AG_ASSIGN_OR_RETURN(values, ConvertNumbers(values, dtype_));
    AG_ASSIGN_OR_RETURN(values.data, slabs.Store(values.data.bytes()));
  }
  for (const size_t i : piece.missing.As<uint32_t>()) {
    std::ranges::copy(missing.bytes(), values.data.data() + i * missing.size());
  }
  if (rows_ != Rows::kList && values.data.size() == piece.rows * blank.size()) {
    return values.data;
  }
  std::vector<RowSpan> rows;
  rows.reserve(piece.rows);
  for (const std::byte* next = values.data.data();
       const size_t count : piece.counts.As<uint32_t>()) {
    rows.emplace_back(next, count * missing.size());
    next += rows.back().size();
    if (rows_ == Rows::kList && rows.back().size() > kMaxRaggedRowBytes) {
      return OverLimit("a row has at most ", kMaxRaggedRowBytes, " bytes");
    }
  }
  if (rows_ == Rows::kList) return slabs.Store(rows);
  // Some vectors are missing as a whole.
  AG_ASSIGN_OR_RETURN(const Buffer whole, Allocate(piece.rows * blank.size()));
  for (std::byte* next = whole.data(); const RowSpan row : rows) {
    next =
        std::ranges::copy(row.empty() ? RowSpan(blank.bytes()) : row, next).out;
  }
  return slabs.Store(whole.bytes());
}

absl::StatusOr<FinishedColumn> AttributeColumn::Finish(
    int time_digits, GraphBuilder& builder) && {
  FinishedColumn column = {{spec_.name, dtype_, {}}};
  if (kind_ == AttributeKind::kText) {
    if (const auto& word = facts_.tally.first(ValueKind::kWord);
        word.value && LooksLikeNumberOrDate(word.value->text)) {
      builder.Note(
          absl::StrCat(PlaceOf(word), ": ", Quote(spec_.name),
                       " is stored as text, since ", TextOf(word),
                       " is neither a plain number nor an ISO 8601 date; if "
                       "that is meant, set dtype = \"text\""));
    }
    column.info = {spec_.name,
                   rows_ == Rows::kList ? DType::kTextList : DType::kText,
                   {0}};
    for (AttributePiece& piece : pieces_ | std::views::values) {
      column.pieces.push_back(std::move(piece.texts));
      column.ragged_bytes.push_back(std::move(piece.text_bytes));
    }
    pieces_.clear();
    return column;
  }
  AddNotes(builder);
  // Times that are numbers have no unit in common with the dates.
  if (const int own = this->time_digits();
      own == TimeColumn::kIntegers || builder.options().time_digits) {
    time_digits = own;
  }
  AG_ASSIGN_OR_RETURN(const Buffer missing, MissingValue());
  if (rows_ == Rows::kList) {
    column.info = {spec_.name, ListOf(dtype_), {0}};
  } else {
    if (rows_ == Rows::kVector) column.info.row_shape = {width_};
    column.quantize =
        spec_.kind == AttributeKind::kNumber && spec_.dtype == DType::kQ8;
    AG_ASSIGN_OR_RETURN(column.blank, Allocate(column.info.row_bytes()));
    for (size_t i = 0; i < column.blank.size(); i += missing.size()) {
      std::ranges::copy(missing.bytes(), column.blank.data() + i);
    }
  }
  for (AttributePiece& piece : pieces_ | std::views::values) {
    AG_ASSIGN_OR_RETURN(
        column.pieces.emplace_back(),
        At(spec_.place, FinishPiece(piece, time_digits, missing, column.blank,
                                    builder.slabs())));
    if (rows_ == Rows::kList) {
      column.ragged_bytes.push_back(piece.values.value_or(Array()).data);
    }
    piece = {};
    AG_RETURN_IF_ERROR(builder.job().Advance(0));
  }
  return column;
}

}  // namespace aethergraph
