#include "engine/import/formats/matrix_market.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/import/building/edge_reader.h"
#include "engine/import/text/columns.h"
#include "engine/import/text/text_table.h"

namespace aethergraph {
namespace {

using Reverses = GraphBuilder::Reverses;

struct Banner {
  bool has_values = false;
  Reverses reverses = Reverses::kNone;
};

// Parses the first line of `text`, such as "%%MatrixMarket matrix coordinate
// real general".
absl::StatusOr<Banner> ParseBanner(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const std::string_view line =
      absl::StripTrailingAsciiWhitespace(text.substr(0, text.find('\n')));
  if (!IsMatrixMarket(line)) {
    return Invalid("a Matrix Market file starts with %%MatrixMarket");
  }
  std::vector<std::string> words = absl::StrSplit(
      absl::AsciiStrToLower(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() == 4) words.emplace_back("general");
  words.resize(5);
  if (words[2] == "array") {
    return Invalid(
        "the matrix is dense; a graph needs the coordinate format, which "
        "sparse matrices are saved in");
  }
  const std::string& field = words[3];
  const std::string& symmetry = words[4];
  if (words[1] != "matrix" || words[2] != "coordinate" ||
      !IsNamed(field, "pattern integer unsignedinteger real double complex") ||
      !IsNamed(symmetry, "general symmetric skewsymmetric hermitian")) {
    return Invalid(Quote(line),
                   " is not a Matrix Market banner, such as "
                   "%%MatrixMarket matrix coordinate real general");
  }
  const bool has_values = field != "pattern" && field != "complex";
  return Banner{has_values, symmetry == "general" ? Reverses::kNone
                            : symmetry.starts_with("skew") && has_values
                                ? Reverses::kNegated
                                : Reverses::kEqual};
}

// Returns the size line, which is the first line after the comments. Puts its
// block back into `blocks` with that line commented out, so that it is not read
// as an edge and line numbers stay right.
absl::StatusOr<TextRow> TakeSizeLine(TextBlock block, TextBlocks& blocks) {
  while (!block.text.empty()) {
    uint64_t number = block.first_line;
    for (const std::string_view line : absl::StrSplit(block.text, '\n')) {
      const std::string_view text = absl::StripAsciiWhitespace(line);
      if (text.empty() || StartsComment(text)) {
        ++number;
        continue;
      }
      TextRow row = {
          TableInfo{.name = blocks.path()}.Place(number),
          absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty())};
      block.text[text.data() - block.text.data()] = '%';
      blocks.PutBack(std::move(block));
      return row;
    }
    AG_ASSIGN_OR_RETURN(block, blocks.Next());
  }
  return Invalid(blocks.path().native(),
                 ": the line with the matrix's size is missing");
}

bool HasNegativeValue(const EdgeList& list) {
  return std::ranges::any_of(list.pieces, [](const EdgePiece& piece) {
    return std::ranges::any_of(piece.columns[0].As<float>(),
                               [](float value) { return value < 0; });
  });
}

}  // namespace

bool IsMatrixMarket(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return absl::ConsumePrefix(&text, "%") &&
         absl::StartsWithIgnoreCase(absl::StripPrefix(text, "%"),
                                    "MatrixMarket ");
}

absl::Status ReadMatrixMarket(TextBlocks blocks, GraphBuilder& builder) {
  const std::string name = blocks.path();
  AG_ASSIGN_OR_RETURN(TextBlock first, blocks.Next());
  AG_ASSIGN_OR_RETURN(const Banner banner,
                      At(name + ", line 1", ParseBanner(first.text)));
  AG_ASSIGN_OR_RETURN(const TextRow size,
                      TakeSizeLine(std::move(first), blocks));
  AG_ASSIGN_OR_RETURN(const uint64_t rows,
                      size.Count(0, "the number of rows", kMaxNodes));
  AG_ASSIGN_OR_RETURN(const uint64_t columns,
                      size.Count(1, "the number of columns", kMaxNodes));
  AG_ASSIGN_OR_RETURN(const uint64_t entries,
                      size.Count(2, "the number of entries", INT64_MAX));
  const bool square = rows == columns;
  if (!square && banner.reverses != Reverses::kNone) {
    return Invalid(size.place, ": a symmetric matrix must be square");
  }

  EdgeLayout layout = {.allow_negative_weights = true};
  if (banner.has_values) layout.columns.weight = 2;
  AG_ASSIGN_OR_RETURN(
      layout.src_type,
      builder.AddNodeType(square ? kDefaultNodeType : "row", {{rows, 1}}));
  AG_ASSIGN_OR_RETURN(layout.dst_type,
                      builder.AddNodeType(square ? kDefaultNodeType : "column",
                                          {{columns, 1}}));
  AG_ASSIGN_OR_RETURN(const auto table, OpenTextTable(std::move(blocks),
                                                      {.header = Header::kNo}));
  AG_ASSIGN_OR_RETURN(EdgesRead read, ReadEdges(table, layout, builder));
  if (read.rows != entries) {
    return Invalid(size.place, ": it says that there are ", entries,
                   " entries, but there are ", read.rows);
  }
  if (read.first_wide_row) {
    builder.Note(absl::StrCat(*read.first_wide_row,
                              ": columns after the first ",
                              layout.columns.width(), " were left out"));
  }
  EdgeList& list = read.lists[0];
  if (banner.has_values &&
      (banner.reverses == Reverses::kNegated || HasNegativeValue(list))) {
    list.attributes[0].name = "edge_value";
    builder.Note(name +
                 ": some values are negative, so they are stored as "
                 "edge_value, not as weights");
  }
  builder.AddEdges(std::move(list), banner.reverses);
  return absl::OkStatus();
}

}  // namespace aethergraph
