// Makes users' text safe to show in a message, a log or a terminal.

#ifndef AETHERGRAPH_ENGINE_BASE_TEXT_H_
#define AETHERGRAPH_ENGINE_BASE_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace aethergraph {

// If `text` starts with a control character beyond ASCII, returns its length in
// UTF-8, and otherwise 0. Those are the C1 controls, which a terminal may obey,
// the separators of lines and paragraphs, and the bidirectional embeddings,
// overrides and isolates, which reorder the text around them.
constexpr size_t LeadingControlBytes(std::string_view text) {
  const auto within = [text](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return start.size() == first.size() && first <= start && start <= last;
  };
  if (within("\xc2\x80", "\xc2\x9f")) return 2;          // U+0080 to U+009F.
  return within("\xe2\x80\xa8", "\xe2\x80\xae") ||       // U+2028 to U+202E.
                 within("\xe2\x81\xa6", "\xe2\x81\xa9")  // U+2066 to U+2069.
             ? 3
             : 0;
}

// Puts the first `shown` bytes of `text` in double quotes, with every control
// character escaped.
inline std::string Quote(std::string_view text, size_t shown = 80) {
  std::string quoted = absl::Utf8SafeCHexEscape(text.substr(0, shown));
  for (size_t i = 0; i < quoted.size(); ++i) {
    const size_t size = LeadingControlBytes(std::string_view(quoted).substr(i));
    if (size == 0) continue;
    quoted.replace(i, size, absl::CHexEscape(quoted.substr(i, size)));
  }
  return absl::StrCat("\"", quoted, text.size() > shown ? "...\"" : "\"");
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_TEXT_H_
