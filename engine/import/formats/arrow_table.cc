#include "engine/import/formats/arrow_table.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/formats/arrow_cells.h"

namespace aethergraph {
namespace {

// A row of an attribute holds no more, even if each is one byte.
constexpr int64_t kMaxListItems = int64_t{1} << 24;

// One of Arrow's C structs, with a destructor that releases it.
template <class T>
struct Owned : T {
  Owned() : T() {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

// What becomes of columns of lists and structs.
enum class Nested : uint8_t {
  kMissing,  // Each is one missing cell.
  kSpread,   // Each is as many columns as it has values.
  kTyped,    // Lists follow the row's cells, as TypedTable says.
};

class ArrowTable final : public TypedTable {
 public:
  explicit ArrowTable(Nested nested) : nested_(nested) {}

  absl::Status Open(const std::string& table_name, const OpenStream& open) {
    info = {.name = table_name, .unit = "row"};
    AG_ASSIGN_OR_RETURN(info.size, At(info.name, open(&stream_)));
    AG_RETURN_IF_ERROR(ToStatus(stream_.get_schema(&stream_, &schema_)));
    if (std::string_view(schema_.format) != "+s") {
      return Invalid(info.name, " is not a table");
    }
    AG_RETURN_IF_ERROR(NextBatch());
    for (int64_t i = 0; i < schema_.n_children; ++i) {
      const ArrowSchema& type = *schema_.children[i];
      const std::string_view name = type.name != nullptr ? type.name : "";
      types.push_back(TypeOf(type));
      if (nested_ == Nested::kSpread && !CanFlatten(type)) {
        return At(info.name, types.back().Refuse(name));
      }
      std::vector<Cell> values(1);
      if (nested_ == Nested::kSpread && batch_->release != nullptr) {
        values.clear();
        Flatten(type, *batch_->children[i], batch_->offset, values);
      }
      widths_.push_back(values.size());
      // pandas stores an unnamed index as "__index_level_0__". Give it the
      // empty name that it would have in a CSV file.
      info.names.insert(
          info.names.end(), widths_.back(),
          std::string(name.starts_with("__index_level_") ? "" : name));
    }
    uses.assign(types.size(), ColumnUse::kValue);
    std::vector<Cell> cells;
    if (batch_->release != nullptr) {
      AG_RETURN_IF_ERROR(At(info.Place(1), ReadRow(*batch_, 0, cells)));
    }
    for (const Cell& cell : cells) info.first_row.push_back(ToText(cell));
    if (nested_ == Nested::kTyped) uses.clear();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    if (batch_->release != nullptr && used_ == batch_->length) {
      AG_RETURN_IF_ERROR(NextBatch());
    }
    if (batch_->release == nullptr) return nullptr;
    auto block = std::make_unique<ArrowBlock>(*this, batch_, used_);
    block->first_row = rows_ + 1;
    block->size = std::min(batch_->length - used_, RowsPerBlock());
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
    // A column of structs has the same type as a table, but its rows may be
    // null, and Arrow leaves the fields of those undefined.
    if (batch_->release != nullptr && HasNulls(*batch_)) {
      return Invalid(info.name, " is not a table, because it has null rows");
    }
    return absl::OkStatus();
  }

  // Returns how many of the next rows have a few MiB of cells and text, judged
  // by a sample.
  int64_t RowsPerBlock() const {
    constexpr int64_t kBlockBytes = 2 << 20;
    constexpr int64_t kSample = 16;
    std::vector<Cell> cells;
    int64_t bytes = 1;
    for (int64_t i = 0; i < kSample; ++i) {
      ReadRow(*batch_, used_ + (batch_->length - used_) * i / kSample, cells)
          .IgnoreError();
      for (const Cell& cell : cells) {
        const auto* text = std::get_if<std::string_view>(&cell);
        bytes +=
            int64_t{sizeof(Cell)} + (text != nullptr ? std::ssize(*text) : 0);
      }
    }
    return kBlockBytes * kSample / bytes + 1;
  }

  absl::Status ReadRow(const ArrowArray& batch, int64_t row,
                       std::vector<Cell>& cells) const {
    row += batch.offset;
    if (nested_ == Nested::kSpread) return SpreadRow(batch, row, cells);
    cells.resize(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (uses[i] == ColumnUse::kNone) continue;
      const ArrowSchema& type = *schema_.children[i];
      cells[i] = CellOf(type, *batch.children[i], row);
      if (types[i].nesting == ColumnType::Nesting::kNone ||
          types[i].kind == ColumnType::Kind::kUnreadable ||
          nested_ == Nested::kMissing) {
        continue;
      }
      if (LengthOfList(type, *batch.children[i], row) > kMaxListItems) {
        return OverLimit(Quote(info.names[i]), ": a list has at most ",
                         kMaxListItems, " items");
      }
      const int64_t at = std::ssize(cells);
      cells.emplace_back();
      Flatten(type, *batch.children[i], row, cells);
      cells[i] = at;
      cells[at] = int64_t{std::ssize(cells) - at - 1};
    }
    return absl::OkStatus();
  }

  absl::Status SpreadRow(const ArrowArray& batch, int64_t row,
                         std::vector<Cell>& cells) const {
    cells.clear();
    for (size_t i = 0; i < types.size(); ++i) {
      const size_t before = cells.size();
      if (!Flatten(*schema_.children[i], *batch.children[i], row, cells) ||
          cells.size() - before != widths_[i]) {
        return Invalid(
            "the list in column ", i + 1,
            " is missing, or is not as long as the first, which has ",
            widths_[i], " values");
      }
    }
    return absl::OkStatus();
  }

  const Nested nested_;
  Owned<ArrowArrayStream> stream_;
  Owned<ArrowSchema> schema_;
  // The number of cells that each Arrow column gives.
  std::vector<size_t> widths_;
  Batch batch_;
  int64_t used_ = 0;   // The rows of `batch_` that have been handed out.
  uint64_t rows_ = 0;  // The rows of all batches that have been handed out.
};

// Whether the folder is a Delta, Hudi or Iceberg table. Its files may lie
// anywhere below it, and the reader of Parquet refuses it by name.
bool IsVersionedTable(const Path& folder) {
  std::error_code error;
  const auto metadata = ListDirectory(folder / "metadata");
  return std::filesystem::is_directory(folder / "_delta_log", error) ||
         std::filesystem::is_directory(folder / ".hoodie", error) ||
         (metadata.ok() &&
          std::ranges::any_of(*metadata, [](const std::string& name) {
            return name.ends_with(".metadata.json");
          }));
}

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
  if (IsVersionedTable(path)) return true;
  const auto names = ListDirectory(path);
  return names.ok() &&
         std::ranges::any_of(*names, [&](const std::string& name) {
           // A partitioned table has directories such as year=2024.
           return Path(name).extension() == ".parquet" ||
                  (name.contains('=') && IsParquet(path / name));
         });
}

OpenStream ParquetStream(const Path& path, const OpenParquet& open) {
  return [=](ArrowArrayStream* stream) -> absl::StatusOr<uint64_t> {
    if (!open) return Invalid("Parquet needs ImportOptions::open_parquet");
    return open(path, stream);
  };
}

absl::StatusOr<std::shared_ptr<TypedTable>> OpenArrowTable(
    const Path& path, const OpenParquet& open, bool spread_lists) {
  auto table = std::make_shared<ArrowTable>(spread_lists ? Nested::kSpread
                                                         : Nested::kMissing);
  AG_RETURN_IF_ERROR(table->Open(path, ParquetStream(path, open)));
  return table;
}

absl::StatusOr<std::shared_ptr<TypedTable>> OpenTypedTable(
    const std::string& name, const OpenStream& open) {
  auto table = std::make_shared<ArrowTable>(Nested::kTyped);
  AG_RETURN_IF_ERROR(table->Open(name, open));
  return table;
}

}  // namespace aethergraph
