#include "tests/fuzz/arrow_stream.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace aethergraph {
namespace {

constexpr std::string_view kIntegers = "cCsSiIlL";

// Returns the bits of a value, or 0 if that is not one of these fixed widths.
int BitsOf(std::string_view format) {
  static constexpr std::pair<std::string_view, int> kFormats[] = {
      {"b", 1},     {"c", 8},     {"C", 8},     {"s", 16},    {"S", 16},
      {"e", 16},    {"i", 32},    {"I", 32},    {"f", 32},    {"tdD", 32},
      {"tts", 32},  {"l", 64},    {"L", 64},    {"g", 64},    {"tdm", 64},
      {"tss:", 64}, {"tsm:", 64}, {"tsu:", 64}, {"tsn:", 64}, {"tDs", 64},
      {"w:3", 24},  {"tin", 128}};
  for (const auto& [known, bits] : kFormats) {
    if (format == known) return bits;
  }
  // A decimal is "d:PRECISION,SCALE", and may go on with its bits.
  const std::vector<std::string_view> parts = absl::StrSplit(format, ',');
  if (int scale = 0; parts.size() < 2 || parts.size() > 3 ||
                     parts[0] != "d:9" || !absl::SimpleAtoi(parts[1], &scale) ||
                     parts[1] != absl::StrCat(scale)) {
    return 0;
  }
  for (const int bits : {32, 64, 256}) {
    if (parts.size() == 3 && parts[2] == absl::StrCat(bits)) return bits;
  }
  return parts.size() == 2 ? 128 : 0;
}

bool IsAmong(std::string_view format, std::string_view words) {
  const std::vector<std::string_view> all = absl::StrSplit(words, ' ');
  return std::ranges::contains(all, format);
}

// Owns every struct and buffer of a stream.
class Producer {
 public:
  explicit Producer(const std::string& bytes)
      : words_(bytes.substr(0, bytes.find('\n'))),
        pool_(bytes.substr(bytes.find('\n') + 1) + '\0') {
    auto& columns = type_lists_.emplace_back();
    for (std::string name = NextWord(); !name.empty(); name = NextWord()) {
      columns.push_back(NextType(0));
      columns.back()->name = texts_.emplace_back(name).c_str();
    }
    root_ = {.format = "+s",
             .n_children = std::ssize(columns),
             .children = columns.data()};
  }

  const ArrowSchema& root() const { return root_; }
  bool ended() const { return batches_ == 2; }
  ArrowArray NextBatch() {
    ++batches_;
    return *NextArray(root_, 1 + NextByte() % 4, /*nullable=*/false);
  }

 private:
  using Bytes = std::vector<char>;

  std::string NextWord() {
    std::string word;
    words_ >> word;
    return word;
  }
  uint8_t NextByte() { return pool_[used_++ % pool_.size()]; }
  Bytes NextBytes(size_t count) {
    Bytes bytes(count);
    std::ranges::generate(bytes, [&] { return static_cast<char>(NextByte()); });
    return bytes;
  }

  // A word that is no type stands for Arrow's type of nulls.
  ArrowSchema* NextType(int depth) {
    std::string format = depth < 4 ? NextWord() : "";
    if (format == "dictionary") {
      ArrowSchema* const indexes = NextType(depth + 1);
      ArrowSchema* const values = NextType(depth + 1);
      if (kIntegers.contains(indexes->format[0])) indexes->dictionary = values;
      return indexes;
    }
    auto& children = type_lists_.emplace_back();
    if (IsAmong(format, "+s +l +L +vl +vL +w:0 +w:1 +w:2 +w:3")) {
      children.push_back(NextType(depth + 1));
      if (format == "+s") children.push_back(NextType(depth + 1));
    } else if (BitsOf(format) == 0 && !IsAmong(format, "u U z Z vu vz")) {
      format = "n";
    }
    return &types_.emplace_back(
        ArrowSchema{.format = texts_.emplace_back(format).c_str(),
                    .n_children = std::ssize(children),
                    .children = children.data()});
  }

  static Bytes Pack(const std::vector<int64_t>& values, size_t width) {
    Bytes bytes(values.size() * width);
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&bytes[i * width], &values[i], width);
    }
    return bytes;
  }

  // Returns the buffers of string views. Odd rows are too long to be inline.
  std::vector<Bytes> NextViews(int64_t rows) {
    constexpr int64_t kLong = 13;
    Bytes views;
    for (int64_t i = 0; i < rows; ++i) {
      views.append_range(Pack({i % 2 == 0 ? NextByte() % kLong : kLong}, 4));
      views.append_range(i % 2 == 0 ? NextBytes(12) : Pack({0, 0, i}, 4));
    }
    return {views, NextBytes(rows + kLong), Pack({rows + kLong}, 8)};
  }

  // Returns the buffers after that of the nulls, and sets the rows of children.
  std::vector<Bytes> NextValues(const ArrowSchema& type, int64_t rows,
                                int64_t& child_rows) {
    const std::string_view format = type.format;
    const int bits = BitsOf(format);
    if (type.dictionary != nullptr) {
      child_rows = 3;
      std::vector<int64_t> indexes(rows);
      std::ranges::generate(indexes, [&] { return NextByte() % child_rows; });
      return {Pack(indexes, bits / 8)};
    }
    if (bits > 0) return {NextBytes((rows * bits + 7) / 8)};
    if (format.starts_with('v')) return NextViews(rows);
    if (format == "+s" || format.starts_with("+w")) {
      child_rows = rows * (format == "+s" ? 1 : format.back() - '0');
      return {};
    }
    std::vector<int64_t> sizes(rows);
    std::vector<int64_t> offsets = {0};
    for (int64_t& size : sizes) {
      size = NextByte() % 4;
      offsets.push_back(offsets.back() + size);
    }
    child_rows = offsets.back();
    const size_t width = format.back() < 'a' ? 8 : 4;
    if (format.starts_with("+v")) {
      offsets.pop_back();
      return {Pack(offsets, width), Pack(sizes, width)};
    }
    if (format.starts_with('+')) return {Pack(offsets, width)};
    return {Pack(offsets, width), NextBytes(child_rows)};
  }

  ArrowArray* NextArray(const ArrowSchema& type, int64_t length,
                        bool nullable = true) {
    const uint8_t choice = NextByte();
    ArrowArray& array = arrays_.emplace_back(
        ArrowArray{.length = length, .null_count = length});
    if (std::string_view(type.format) == "n") return &array;
    array.offset = choice % 4;
    const int64_t rows = array.offset + length;
    auto& buffers = buffer_lists_.emplace_back(1);
    array.null_count = nullable && choice >= 128 ? -1 : 0;
    if (array.null_count != 0) {
      buffers[0] = buffers_.emplace_back(NextBytes((rows + 7) / 8)).data();
    }
    int64_t child_rows = 0;
    for (const Bytes& bytes : NextValues(type, rows, child_rows)) {
      buffers.push_back(buffers_.emplace_back(bytes).data());
    }
    auto& children = array_lists_.emplace_back();
    for (int64_t i = 0; i < type.n_children; ++i) {
      children.push_back(NextArray(*type.children[i], child_rows));
    }
    if (type.dictionary != nullptr) {
      array.dictionary = NextArray(*type.dictionary, child_rows);
    }
    array.n_buffers = std::ssize(buffers);
    array.buffers = buffers.data();
    array.n_children = type.n_children;
    array.children = children.data();
    return &array;
  }

  std::istringstream words_;
  const std::string pool_;
  size_t used_ = 0;
  int batches_ = 0;
  ArrowSchema root_;
  std::deque<std::string> texts_;
  std::deque<ArrowSchema> types_;
  std::deque<std::vector<ArrowSchema*>> type_lists_;
  std::deque<ArrowArray> arrays_;
  std::deque<std::vector<ArrowArray*>> array_lists_;
  std::deque<Bytes> buffers_;
  std::deque<std::vector<const void*>> buffer_lists_;
};

using Owner = std::shared_ptr<Producer>;

// Returns a struct that keeps the producer alive until it is released.
template <class T>
T Exported(T exported, const Owner& owner) {
  exported.private_data = new Owner(owner);
  exported.release = [](T* self) {
    delete static_cast<Owner*>(self->private_data);
    self->release = nullptr;
  };
  return exported;
}

const Owner& OwnerOf(const ArrowArrayStream* stream) {
  return *static_cast<const Owner*>(stream->private_data);
}

int GetSchema(ArrowArrayStream* stream, ArrowSchema* out) {
  *out = Exported(OwnerOf(stream)->root(), OwnerOf(stream));
  return 0;
}

int GetNext(ArrowArrayStream* stream, ArrowArray* out) {
  const Owner& owner = OwnerOf(stream);
  *out = owner->ended() ? ArrowArray() : Exported(owner->NextBatch(), owner);
  return 0;
}

}  // namespace

void MakeArrowStream(const std::string& bytes, ArrowArrayStream* stream) {
  *stream = Exported(ArrowArrayStream{GetSchema, GetNext},
                     std::make_shared<Producer>(bytes));
}

}  // namespace aethergraph
