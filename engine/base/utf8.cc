#include "engine/base/utf8.h"

#include <cstdint>
#include <iterator>
#include <locale>

namespace aethergraph {

bool IsUtf8(std::string_view text) {
  // This loop has no early exit, so that the compiler can vectorize it.
  uint8_t bits = 0;
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  if (bits < 0x80) return true;
  std::mbstate_t state = {};
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  return std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(
             std::locale::classic())
             .length(state, begin, begin + text.size(), text.size()) ==
         std::ssize(text);
}

}  // namespace aethergraph
