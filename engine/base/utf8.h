#ifndef AETHERGRAPH_ENGINE_BASE_UTF8_H_
#define AETHERGRAPH_ENGINE_BASE_UTF8_H_

#include <string_view>

namespace aethergraph {

// Whether `text` is well-formed UTF-8, which has no surrogates.
bool IsUtf8(std::string_view text);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_UTF8_H_
