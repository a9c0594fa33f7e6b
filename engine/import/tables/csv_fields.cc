#include "engine/import/tables/csv_fields.h"

#include "engine/base/status.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

CsvFields::CsvFields(std::string text, std::string_view separator)
    : text_(std::move(text)), separator_(separator) {
  const size_t length = text_.size();
  // Pad the text, because FindEnd reads eight bytes at a time.
  text_.append(sizeof(uint64_t), '\n');
  next_ = text_.data();
  end_ = next_ + length;
}

absl::Status CsvFields::BadQuotes() {
  return Invalid(
      "a quote is not closed, or a quote inside a quoted field is not written "
      "twice");
}

bool CsvFields::NextQuoted(char* quote, Field& field) {
  // The text is unescaped where it lies, since it can only become shorter.
  char* const begin = quote + 1;
  char* out = begin;
  char* in = begin;
  for (; *in != '"' || in[1] == '"'; ++in) {
    if (*in == '\n') return false;
    if (*in == '"') ++in;
    quoted_breaks_ += *in == kQuotedBreak ? 1 : 0;
    *out++ = *in == kQuotedBreak ? '\n' : *in;
  }
  for (++in; !EndsField(in); ++in) {
    if (*in != ' ' && *in != '\t' && *in != '\r') return false;
  }
  field = {{begin, out}, true, *in == '\n'};
  next_ = in + (field.last ? 1 : separator_.size());
  return true;
}

}  // namespace aethergraph
