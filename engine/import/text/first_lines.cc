#include "engine/import/text/first_lines.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace aethergraph::first_lines {
namespace {

constexpr size_t kSampleLines = 40;

}  // namespace

Fields Splitter::FieldsOf(std::string_view text, char separator) const {
  Fields fields;
  if (!Split(text, separator, fields, comments).ok()) return {text};
  for (std::string_view& field : fields) {
    field = absl::StripAsciiWhitespace(field);
  }
  return fields;
}

Sample TakeSample(const TextBlock& block, const Splitter& splitter) {
  Sample sample = {.separator = splitter.given.value_or(kWhitespace)};
  const std::string blanks = std::string(",; \t") + sample.separator;
  std::map<char, size_t> votes;
  uint64_t next = block.first_line;
  for (const std::string_view raw : absl::StrSplit(block.text, '\n')) {
    const uint64_t number = next;
    next += 1 + std::ranges::count(raw, kQuotedBreak);
    const std::string_view text = absl::StripTrailingAsciiWhitespace(raw);
    const std::string_view bare = absl::StripLeadingAsciiWhitespace(text);
    if (splitter.comments && StartsComment(bare)) {
      if (sample.lines.empty()) sample.comments.push_back({bare, number, {}});
      continue;
    }
    if (text.find_first_not_of(blanks) == text.npos ||
        (number == 1 &&
         absl::StartsWithIgnoreCase(absl::StripPrefix(text, "\""), "sep="))) {
      continue;
    }
    if (sample.lines.size() < kSampleLines) {
      sample.lines.push_back({text, number, {}});
    }
    const char separator = splitter.SeparatorOf(text);
    if (splitter.FieldsOf(text, separator).size() > 1 &&
        ++votes[separator] >= votes[sample.separator]) {
      sample.separator = separator;
    }
    if (sample.lines.size() == kSampleLines && !votes.empty()) break;
  }
  for (Line& line : sample.lines) {
    line.fields = splitter.FieldsOf(line.text, sample.separator);
  }
  return sample;
}

bool AppearsElsewhere(std::string_view field, Lines lines, const Line& except) {
  return std::ranges::any_of(lines, [&](const Line& line) {
    return line.text != except.text &&
           std::ranges::contains(line.fields, field);
  });
}

}  // namespace aethergraph::first_lines
