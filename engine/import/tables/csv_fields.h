// Cuts lines into fields by the rules of RFC 4180, with any separator.
// csv_table.h says why the looser rules of text/fields.h will not do.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_CSV_FIELDS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_CSV_FIELDS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace aethergraph {

// Goes through the fields of a text of whole lines, as TextBlocks makes it.
class CsvFields {
 public:
  struct Field {
    std::string_view text;  // Without its quotes. It lives as long as this.
    bool quoted = false;
    bool last = false;  // Whether it ends its line.
  };

  // `separator` must not be empty.
  CsvFields(std::string text, std::string_view separator);
  CsvFields(const CsvFields&) = delete;

  bool done() const { return next_ == end_; }
  // The text that has not been read yet.
  std::string_view rest() const { return {next_, end_}; }
  // Returns the line breaks inside the quoted fields since the last call.
  uint64_t TakeQuotedBreaks() { return std::exchange(quoted_breaks_, 0); }

  // Reads the next field, or returns false if its quotes are wrong.
  [[gnu::always_inline]] bool Next(Field& field) {
    char* begin = next_;
    if (*begin == '"' || *begin == ' ') [[unlikely]] {
      char* quote = begin + std::strspn(begin, " ");
      if (*quote == '"') return NextQuoted(quote, field);
    }
    char* end = FindEnd(begin);
    field.quoted = false;
    field.last = *end == '\n';
    next_ = end + (field.last ? 1 : separator_.size());
    if (field.last && end != begin && end[-1] == '\r') --end;
    field.text = {begin, end};
    return true;
  }

  // Says why Next returned false.
  static absl::Status BadQuotes();

 private:
  // Returns the first separator or line end from `at`. It tests eight bytes at
  // a time, which is faster than memchr for fields as short as most are.
  char* FindEnd(char* at) const {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const auto zero_bytes = [](uint64_t x) { return (x - kOnes) & ~x; };
    const uint64_t separators = kOnes * static_cast<uint8_t>(separator_[0]);
    while (true) {
      uint64_t bytes = 0;
      std::memcpy(&bytes, at, sizeof(bytes));
      const uint64_t found =
          (zero_bytes(bytes ^ separators) | zero_bytes(bytes ^ kOnes * '\n')) &
          kOnes * 0x80;
      at += std::countr_zero(found) / 8;
      if (found == 0) continue;
      if (separator_.size() == 1 || EndsField(at)) return at;
      ++at;
    }
  }
  bool EndsField(const char* at) const {
    return *at == '\n' || std::string_view(at, end_).starts_with(separator_);
  }
  bool NextQuoted(char* quote, Field& field);

  std::string text_;
  const std::string_view separator_;
  char* next_;
  char* end_;
  uint64_t quoted_breaks_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_CSV_FIELDS_H_
