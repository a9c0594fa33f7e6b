#include "engine/import/formats/arrow_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// One of Arrow's C structs, with a destructor that releases it.
template <class T>
struct Owned : T {
  Owned() : T() {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

// Returns element `i` of the array's second buffer, which holds its values or
// offsets.
template <class T>
T Element(const ArrowArray& array, int64_t i) {
  T value;
  std::memcpy(&value,
              static_cast<const char*>(array.buffers[1]) + i * sizeof(T),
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

// Reads a 128-bit decimal, whose format string is "d:precision,scale".
Cell DecimalCell(std::string_view format, const ArrowArray& array, int64_t i) {
  int scale = 0;
  if (!absl::SimpleAtoi(format.substr(format.find(',') + 1), &scale)) return {};
  const auto value = Element<Integer>(array, i);
  return scale == 0 ? IntegerCell(value)
                    : static_cast<double>(value) / std::pow(10.0, scale);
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

// Returns the cell in `row`, looking it up if the array is dictionary-encoded.
// Nulls and nested types give a missing cell.
Cell CellOf(const ArrowSchema& type, const ArrowArray& array, int64_t row) {
  const int64_t i = array.offset + row;
  if (type.format[0] == '+' || IsNull(array, i)) return {};
  const Cell cell = ScalarCell(type.format, array, i);
  const auto* index = std::get_if<int64_t>(&cell);
  if (type.dictionary == nullptr || index == nullptr) return cell;
  const bool exists = *index >= 0 && *index < array.dictionary->length;
  return exists ? CellOf(*type.dictionary, *array.dictionary, *index) : Cell();
}

// Returns the range [begin, end) of child rows that make up the list in `row`,
// or nullopt if the type is not a list.
std::optional<std::pair<int64_t, int64_t>> ListAt(const ArrowSchema& type,
                                                  const ArrowArray& array,
                                                  int64_t row) {
  if (type.format[0] != '+') return std::nullopt;
  const std::string_view format = type.format;
  const int64_t i = array.offset + row;
  if (format == "+l") {
    return {{Element<int32_t>(array, i), Element<int32_t>(array, i + 1)}};
  }
  if (format == "+L") {
    return {{Element<int64_t>(array, i), Element<int64_t>(array, i + 1)}};
  }
  if (int64_t size = 0;
      format.starts_with("+w:") && absl::SimpleAtoi(format.substr(3), &size)) {
    return {{i * size, (i + 1) * size}};
  }
  return std::nullopt;
}

class ArrowTable final : public Table {
 public:
  explicit ArrowTable(bool spread_lists) : spread_lists_(spread_lists) {}

  absl::Status Open(const Path& path, const OpenParquet& open) {
    info = {.name = path, .unit = "row"};
    AG_ASSIGN_OR_RETURN(info.size, At(info.name, open(path, &stream_)));
    AG_RETURN_IF_ERROR(ToStatus(stream_.get_schema(&stream_, &schema_)));
    if (std::string_view(schema_.format) != "+s") {
      return Invalid(info.name, " is not a table");
    }
    AG_RETURN_IF_ERROR(NextBatch());
    for (int64_t i = 0; i < schema_.n_children; ++i) {
      const ArrowSchema& type = *schema_.children[i];
      const auto list = spread_lists_ && batch_->release != nullptr
                            ? ListAt(type, *batch_->children[i], batch_->offset)
                            : std::nullopt;
      widths_.push_back(list ? list->second - list->first : 1);
      // pandas stores an unnamed index as "__index_level_0__". Give it the
      // empty name that it would have in a CSV file.
      const std::string_view name = type.name != nullptr ? type.name : "";
      info.names.insert(
          info.names.end(), widths_.back(),
          std::string(name.starts_with("__index_level_") ? "" : name));
    }
    std::vector<Cell> cells;
    if (batch_->release != nullptr) {
      AG_RETURN_IF_ERROR(ReadRow(*batch_, 0, cells));
    }
    for (const Cell& cell : cells) info.first_row.push_back(ToText(cell));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    constexpr int64_t kCellsPerBlock = 1 << 18;
    if (batch_->release != nullptr && used_ == batch_->length) {
      AG_RETURN_IF_ERROR(NextBatch());
    }
    if (batch_->release == nullptr) return nullptr;
    auto block = std::make_unique<ArrowBlock>(*this, batch_, used_);
    block->first_row = rows_ + 1;
    block->size = std::min(batch_->length - used_,
                           kCellsPerBlock / (std::ssize(info.names) + 1) + 1);
    used_ += static_cast<int64_t>(block->size);
    rows_ += block->size;
    return block;
  }

 private:
  using Batch = std::shared_ptr<const Owned<ArrowArray>>;

  // A range of rows of one record batch.
  class ArrowBlock final : public Block {
   public:
    ArrowBlock(const ArrowTable& table, Batch batch, int64_t begin)
        : table_(table), batch_(std::move(batch)), begin_(begin) {}

    absl::Status ForEachRow(Visitor visit) override {
      std::vector<Cell> cells;
      for (uint64_t i = 0; i < size; ++i) {
        absl::Status status =
            table_.ReadRow(*batch_, begin_ + static_cast<int64_t>(i), cells);
        if (status.ok()) status = visit(cells, first_row + i);
        if (!status.ok()) return At(table_.info.Place(first_row + i), status);
      }
      return absl::OkStatus();
    }

   private:
    const ArrowTable& table_;
    const Batch batch_;
    const int64_t begin_;
  };

  // Converts an error code from the stream to a status.
  absl::Status ToStatus(int error) {
    if (error == 0) return absl::OkStatus();
    const char* cause = stream_.get_last_error(&stream_);
    const std::string_view text = cause != nullptr ? cause : "";
    return Invalid(info.name,
                   ": cannot read: ", text.substr(0, text.find('\n')));
  }

  // Advances `batch_` to the next record batch that has rows. At the end of the
  // stream, `batch_->release` is null.
  absl::Status NextBatch() {
    used_ = 0;
    do {
      const auto batch = std::make_shared<Owned<ArrowArray>>();
      AG_RETURN_IF_ERROR(ToStatus(stream_.get_next(&stream_, batch.get())));
      batch_ = batch;
    } while (batch_->release != nullptr && batch_->length == 0);
    return absl::OkStatus();
  }

  absl::Status ReadRow(const ArrowArray& batch, int64_t row,
                       std::vector<Cell>& cells) const {
    cells.clear();
    row += batch.offset;
    for (int64_t i = 0; i < batch.n_children; ++i) {
      const ArrowSchema& type = *schema_.children[i];
      const ArrowArray& array = *batch.children[i];
      const auto list = spread_lists_ ? ListAt(type, array, row) : std::nullopt;
      if (!list) {
        cells.push_back(CellOf(type, array, row));
        continue;
      }
      const auto [begin, end] = *list;
      if (end - begin != widths_[i] || IsNull(array, array.offset + row)) {
        return Invalid(
            "the list in column ", i + 1,
            " is missing, or is not as long as the first, which has ",
            widths_[i], " values");
      }
      for (int64_t j = begin; j < end; ++j) {
        cells.push_back(CellOf(*type.children[0], *array.children[0], j));
      }
    }
    return absl::OkStatus();
  }

  const bool spread_lists_;
  Owned<ArrowArrayStream> stream_;
  Owned<ArrowSchema> schema_;
  // The number of cells that each Arrow column gives.
  std::vector<int64_t> widths_;
  Batch batch_;
  int64_t used_ = 0;   // The rows of `batch_` that have been handed out.
  uint64_t rows_ = 0;  // The rows of all batches that have been handed out.
};

}  // namespace

bool IsParquet(const Path& path) {
  std::error_code error;
  if (path.extension() == ".parquet") return true;
  if (std::filesystem::is_regular_file(path, error)) {
    std::array<char, 5> start = {};
    std::ifstream(path, std::ios::binary).read(start.data(), start.size());
    // Parquet's magic number, and then the first byte of a page header.
    return std::string_view(start) == "PAR1\x15";
  }
  const auto names = ListDirectory(path);
  return names.ok() &&
         std::ranges::any_of(*names, [&](const std::string& name) {
           // A partitioned table has directories such as year=2024.
           return Path(name).extension() == ".parquet" ||
                  (name.contains('=') && IsParquet(path / name));
         });
}

absl::StatusOr<std::shared_ptr<Table>> OpenArrowTable(const Path& path,
                                                      const OpenParquet& open,
                                                      bool spread_lists) {
  if (!open) {
    return Invalid(path.native(),
                   ": Parquet needs ImportOptions::open_parquet");
  }
  auto table = std::make_shared<ArrowTable>(spread_lists);
  AG_RETURN_IF_ERROR(table->Open(path, open));
  return table;
}

}  // namespace aethergraph
