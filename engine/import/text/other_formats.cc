#include "engine/import/text/other_formats.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/import/text/fields.h"

namespace aethergraph {
namespace {

using Lines = std::span<const std::string_view>;

Fields WordsOf(std::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

bool IsCount(std::string_view word) {
  return std::ranges::all_of(word, absl::ascii_isdigit);
}

// METIS starts with the numbers of nodes and edges, and has a line a node.
bool MayBeMetis(Lines lines) {
  const Fields words = WordsOf(lines[0]);
  uint64_t nodes = 0;
  return words.size() >= 2 && words.size() <= 4 &&
         std::ranges::all_of(words, IsCount) &&
         absl::SimpleAtoi(words[0], &nodes) && lines.size() - 1 <= nodes;
}

// DIMACS has comments that start with "c", and then a line like "p sp 4 5".
bool IsDimacs(Lines lines) {
  const auto line = std::ranges::find_if(
      lines, [](std::string_view text) { return WordsOf(text)[0] != "c"; });
  if (line == lines.end()) return false;
  const Fields words = WordsOf(*line);
  return words.size() == 4 && words[0] == "p" && IsCount(words[2]) &&
         IsCount(words[3]) &&
         std::ranges::contains(WordsOf("sp edge edges col max min tw"),
                               words[1]);
}

// GML opens with "graph [", which a few lines such as `Creator "x"` may
// precede.
bool IsGml(Lines lines) {
  for (size_t i = 0; i < std::min<size_t>(lines.size(), 4); ++i) {
    const bool opens_below = i + 1 < lines.size() && lines[i + 1] == "[";
    if (lines[i] == "graph [" || lines[i].starts_with("graph [ ") ||
        lines[i] == "graph[" || (lines[i] == "graph" && opens_below)) {
      return true;
    }
  }
  return false;
}

// Returns the format's name, or an empty string if it is none of these.
std::string_view NameOfFormat(const Path& extension, std::string_view start,
                              Lines lines) {
  const std::string first = absl::AsciiStrToLower(lines[0]);
  const Fields words = WordsOf(first);
  if (first.starts_with("<?xml") || first.starts_with("<graphml") ||
      first.starts_with("<gexf")) {
    return start.contains("<graphml") ? "GraphML"
           : start.contains("<gexf")  ? "GEXF"
                                      : "XML";
  }
  if (words[0] == "*vertices" || words[0] == "*network") return "Pajek";
  if ((words[0] == "digraph" || words[0] == "graph" || words[0] == "strict" ||
       words[0] == "digraph{" || words[0] == "graph{") &&
      (first.contains('{') || (lines.size() > 1 && lines[1] == "{"))) {
    return first.contains("{'") || first.ends_with("{}") ? "" : "Graphviz DOT";
  }
  if (first == "{" || first == "[" || first.starts_with("[{")) return "JSON";
  if (first.starts_with("nodedef>")) return "GDF";
  if (first == "dl" || first.starts_with("dl n=") ||
      first.starts_with("dl n =")) {
    return "UCINET DL";
  }
  if (first == "leda.graph") return "LEDA";
  if (extension == ".tgf") return "TGF";
  if (IsGml(lines)) return "GML";
  if (IsDimacs(lines)) return "DIMACS";
  const bool named_metis =
      extension == ".graph" || extension == ".metis" || extension == ".chaco";
  return named_metis && MayBeMetis(lines) ? "METIS" : "";
}

}  // namespace

absl::Status RefuseOtherFormats(const Path& path, std::string_view start) {
  std::vector<std::string_view> lines;
  for (const std::string_view raw : absl::StrSplit(start, '\n')) {
    const std::string_view line = absl::StripAsciiWhitespace(raw);
    if (!line.empty() && !StartsComment(line)) lines.push_back(line);
  }
  if (lines.empty()) return absl::OkStatus();
  const Path plain =
      absl::StripSuffix(absl::StripSuffix(path.native(), ".gz"), ".zst");
  const std::string_view name = NameOfFormat(plain.extension(), start, lines);
  if (name.empty()) return absl::OkStatus();
  return Invalid(path.native(), " looks like ", name,
                 ", which is not read; save it as an edge list, or if it is "
                 "one, pass --format edges");
}

}  // namespace aethergraph
