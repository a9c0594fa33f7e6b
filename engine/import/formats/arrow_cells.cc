#include "engine/import/formats/arrow_cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"

namespace aethergraph {
namespace {

// Returns element `i` of one of the array's buffers. The second holds its
// values or offsets.
template <class T>
T Element(const ArrowArray& array, int64_t i, int buffer = 1) {
  T value;
  std::memcpy(&value,
              static_cast<const char*>(array.buffers[buffer]) + i * sizeof(T),
              sizeof(T));
  return value;
}

bool Bit(const void* bits, int64_t i) {
  return (static_cast<const uint8_t*>(bits)[i / 8] >> i % 8 & 1) != 0;
}

// Returns an int64 cell if the value fits, or else a uint64, or else a double.
Cell IntegerCell(Integer value) {
  if (value < INT64_MIN || value > UINT64_MAX) {
    return static_cast<double>(value);
  }
  if (value > INT64_MAX) return static_cast<uint64_t>(value);
  return static_cast<int64_t>(value);
}

template <class Offset>
Cell TextCell(const ArrowArray& array, int64_t i) {
  const char* bytes = static_cast<const char*>(array.buffers[2]);
  return std::string_view(bytes + Element<Offset>(array, i),
                          bytes + Element<Offset>(array, i + 1));
}

// Reads Arrow's string view layout: a length, followed by the text itself if it
// is short, or else by the buffer and offset where the text is.
Cell TextViewCell(const ArrowArray& array, int64_t i) {
  constexpr int32_t kInline = 12;
  const auto [length, prefix, buffer, offset] =
      Element<std::array<int32_t, 4>>(array, i);
  return std::string_view(
      length <= kInline
          ? static_cast<const char*>(array.buffers[1]) + 16 * i + 4
          : static_cast<const char*>(array.buffers[2 + buffer]) + offset,
      length);
}

// Reads a date or timestamp. Other temporal types give a missing cell.
Cell TimeCell(std::string_view format, const ArrowArray& array, int64_t i) {
  if (format == "tdD") {
    return absl::UnixEpoch() + absl::Hours(24) * Element<int32_t>(array, i);
  }
  if (format != "tdm" && !format.starts_with("ts")) return {};
  const auto count = Element<int64_t>(array, i);
  return format[2] == 's'   ? absl::FromUnixSeconds(count)
         : format[2] == 'm' ? absl::FromUnixMillis(count)
         : format[2] == 'u' ? absl::FromUnixMicros(count)
                            : absl::FromUnixNanos(count);
}

struct Decimal {
  int scale = 0;
  int bits = 128;
};

// Parses the format string "d:precision,scale", which may go on with ",bits".
Decimal DecimalOf(std::string_view format) {
  Decimal decimal;
  const char* const end = format.data() + format.size();
  const char* next = format.data() + format.find(',') + 1;
  next = std::from_chars(next, end, decimal.scale).ptr;
  if (next != end) std::from_chars(next + 1, end, decimal.bits);
  return decimal;
}

Cell DecimalCell(std::string_view format, const ArrowArray& array, int64_t i) {
  const auto [scale, bits] = DecimalOf(format);
  // A value of 256 bits is `high` * 2^128 + `low`, with both of those signed.
  const Integer low = bits == 32   ? Element<int32_t>(array, i)
                      : bits == 64 ? Element<int64_t>(array, i)
                                   : Element<Integer>(array, bits / 128 * i);
  // NOLINTBEGIN(google-runtime-float): it saves rounding to a double twice.
  const long double high =
      bits == 256
          ? static_cast<long double>(Element<Integer>(array, 2 * i + 1)) +
                (low < 0 ? 1 : 0)
          : 0;
  if (scale == 0 && high == 0) return IntegerCell(low);
  return static_cast<double>((high * 0x1p128L + static_cast<long double>(low)) /
                             std::pow(10.0L, scale));
  // NOLINTEND(google-runtime-float)
}

// Reads a value of the type that Arrow's `format` string names. The index `i`
// already includes the array's offset.
Cell ScalarCell(const char* format, const ArrowArray& array, int64_t i) {
  switch (format[0]) {
    case 'b':
      return int64_t{Bit(array.buffers[1], i)};
    case 'c':
      return IntegerCell(Element<int8_t>(array, i));
    case 'C':
      return IntegerCell(Element<uint8_t>(array, i));
    case 's':
      return IntegerCell(Element<int16_t>(array, i));
    case 'S':
      return IntegerCell(Element<uint16_t>(array, i));
    case 'i':
      return IntegerCell(Element<int32_t>(array, i));
    case 'I':
      return IntegerCell(Element<uint32_t>(array, i));
    case 'l':
      return Element<int64_t>(array, i);
    case 'L':
      return IntegerCell(Element<uint64_t>(array, i));
    case 'e':
      return static_cast<double>(Element<_Float16>(array, i));
    case 'f':
      return double{Element<float>(array, i)};
    case 'g':
      return Element<double>(array, i);
    case 'd':
      return DecimalCell(format, array, i);
    case 'u':
    case 'z':
      return TextCell<int32_t>(array, i);
    case 'U':
    case 'Z':
      return TextCell<int64_t>(array, i);
    case 'v':
      return TextViewCell(array, i);
    case 't':
      return TimeCell(format, array, i);
    default:
      return {};
  }
}

bool IsNull(const ArrowArray& array, int64_t i) {
  return array.n_buffers == 0 ||
         (array.null_count != 0 && array.buffers[0] != nullptr &&
          !Bit(array.buffers[0], i));
}

bool IsList(std::string_view format) {
  return format == "+l" || format == "+L" || format.starts_with("+v") ||
         format.starts_with("+w:");
}

// Returns the range [begin, end) of child rows that make up the list at `i`.
std::pair<int64_t, int64_t> ListAt(std::string_view format,
                                   const ArrowArray& array, int64_t i) {
  if (int64_t size = 0;
      format[1] == 'w' && absl::SimpleAtoi(format.substr(3), &size)) {
    return {i * size, (i + 1) * size};
  }
  const auto read = [&](int64_t at, int buffer) -> int64_t {
    return format.back() == 'L' ? Element<int64_t>(array, at, buffer)
                                : Element<int32_t>(array, at, buffer);
  };
  // A list view has its sizes in a buffer of their own.
  const int64_t begin = read(i, 1);
  return {begin, format[1] == 'v' ? begin + read(i, 2) : read(i + 1, 1)};
}

// Returns the type of a column that has one value in each row.
ColumnType ScalarType(std::string_view format) {
  using Kind = ColumnType::Kind;
  constexpr std::string_view kLetters = "bcCsSiIlLefg";
  constexpr std::array kNumbers = {
      DType::kBool,   DType::kInt8,    DType::kUInt8,   DType::kInt16,
      DType::kUInt16, DType::kInt32,   DType::kUInt32,  DType::kInt64,
      DType::kUInt64, DType::kFloat16, DType::kFloat32, DType::kFloat64};
  if (const size_t i = kLetters.find(format[0]); i < kLetters.size()) {
    return {Kind::kNumber, kNumbers[i]};
  }
  if (format[0] == 'd') {
    return {Kind::kNumber,
            DecimalOf(format).scale == 0 ? DType::kInt64 : DType::kFloat64};
  }
  if (std::string_view("uUzZv").contains(format[0])) return {Kind::kText};
  if (format.starts_with("td") || format.starts_with("ts")) {
    return {Kind::kDate};
  }
  return {format == "n" ? Kind::kByCell : Kind::kUnreadable};
}

// Whether the type is pandas' Period, whose integers count months or other
// spans and would pass for times. The metadata is a count of pairs, and then
// each key and value after its length.
bool IsPeriod(const ArrowSchema& type) {
  const char* next = type.metadata;
  const auto number = [&] {
    int32_t value = 0;
    std::memcpy(&value, std::exchange(next, next + sizeof(value)),
                sizeof(value));
    return value;
  };
  const auto text = [&] {
    const int32_t size = number();
    return std::string_view(std::exchange(next, next + size), size);
  };
  for (int32_t pairs = next != nullptr ? number() : 0; pairs > 0; --pairs) {
    const std::string_view key = text();
    if (text() == "pandas.period" && key == "ARROW:extension:name") return true;
  }
  return false;
}

// Names a type for a message.
std::string TypeName(const ArrowSchema& type) {
  static constexpr std::array<std::pair<const char*, const char*>, 8> kNames = {
      {
          {"+s", "struct"},
          {"+m", "map"},
          {"+u", "union"},
          {"+r", "run_end_encoded"},
          {"w:", "fixed_size_binary"},
          {"tt", "time"},
          {"tD", "duration"},
          {"ti", "interval"},
      }};
  const std::string_view format = type.format;
  if (type.dictionary != nullptr) {
    return "dictionary<" + TypeName(*type.dictionary) + ">";
  }
  if (IsList(format)) return "list<" + TypeName(*type.children[0]) + ">";
  for (const auto& [prefix, name] : kNames) {
    if (format.starts_with(prefix)) return name;
  }
  const ColumnType scalar = ScalarType(format);
  return std::string(scalar.kind == ColumnType::Kind::kNumber
                         ? NameOf(scalar.dtype)
                     : scalar.kind == ColumnType::Kind::kText ? "string"
                     : scalar.kind == ColumnType::Kind::kDate ? "timestamp"
                                                              : format);
}

}  // namespace

ColumnType TypeOf(const ArrowSchema& type) {
  const bool is_list = IsList(type.format);
  const ArrowSchema* item = is_list ? type.children[0] : &type;
  while (item->dictionary != nullptr) item = item->dictionary;
  if (IsPeriod(*item)) {
    return {.kind = ColumnType::Kind::kUnreadable, .name = "period"};
  }
  ColumnType column = ScalarType(item->format);
  if (is_list) {
    column.nesting = type.format[1] == 'w' ? ColumnType::Nesting::kFixedList
                                           : ColumnType::Nesting::kList;
  }
  column.name = TypeName(type);
  return column;
}

bool HasNulls(const ArrowArray& array) {
  // A negative count means that the producer has not counted.
  if (array.null_count >= 0) return array.null_count > 0;
  for (int64_t row = 0; row < array.length; ++row) {
    if (IsNull(array, array.offset + row)) return true;
  }
  return false;
}

int64_t LengthOfList(const ArrowSchema& type, const ArrowArray& array,
                     int64_t row) {
  if (IsNull(array, array.offset + row)) return 0;
  const auto [begin, end] = ListAt(type.format, array, array.offset + row);
  return end - begin;
}

bool CanFlatten(const ArrowSchema& type) {
  if (!IsList(type.format) && std::string_view(type.format) != "+s") {
    return TypeOf(type).kind != ColumnType::Kind::kUnreadable;
  }
  return std::all_of(
      type.children, type.children + type.n_children,
      [](const ArrowSchema* child) { return CanFlatten(*child); });
}

Cell CellOf(const ArrowSchema& type, const ArrowArray& array, int64_t row) {
  const int64_t i = array.offset + row;
  if (type.format[0] == '+' || IsNull(array, i)) return {};
  const Cell cell = ScalarCell(type.format, array, i);
  const auto* index = std::get_if<int64_t>(&cell);
  if (type.dictionary == nullptr || index == nullptr) return cell;
  const bool exists = *index >= 0 && *index < array.dictionary->length;
  return exists ? CellOf(*type.dictionary, *array.dictionary, *index) : Cell();
}

bool Flatten(const ArrowSchema& type, const ArrowArray& array, int64_t row,
             std::vector<Cell>& cells) {
  if (type.format[0] != '+') {
    cells.push_back(CellOf(type, array, row));
    return true;
  }
  const int64_t i = array.offset + row;
  if (IsNull(array, i)) return false;
  const bool is_struct = type.format[1] == 's';
  const auto [begin, end] = is_struct ? std::pair(int64_t{0}, type.n_children)
                                      : ListAt(type.format, array, i);
  for (int64_t j = begin; j < end; ++j) {
    const int64_t child = is_struct ? j : 0;
    if (!Flatten(*type.children[child], *array.children[child],
                 is_struct ? i : j, cells)) {
      return false;
    }
  }
  return true;
}

}  // namespace aethergraph
