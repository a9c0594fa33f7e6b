#include "engine/import/edge_list_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/import/fields.h"
#include "engine/import/line_reader.h"

namespace aethergraph {
namespace {

// Titles and the header. More lines of words than this are edges with bad ids.
constexpr size_t kMaxPreambleLines = 8;
constexpr uint64_t kLinesBetweenPolls = 1 << 16;

absl::StatusOr<NodeId> ParseNode(std::string_view field) {
  AG_ASSIGN_OR_RETURN(const int64_t id, ParseInteger(field));
  if (static_cast<uint64_t>(id) < kMaxNodes) return static_cast<NodeId>(id);
  return Invalid("node id ", id, " is not from 0 to ", kMaxNodes - 1);
}

class Parser {
 public:
  Parser(const Path& path, const std::optional<Columns>& columns)
      : path_(path), given_(columns) {}

  absl::Status Add(std::string_view line, uint64_t number) {
    if (number == 1 && absl::StartsWithIgnoreCase(line, "%%MatrixMarket")) {
      return At(path_.native(),
                Invalid("this is a Matrix Market file, not an edge list"));
    }
    if (!started_) {
      separator_ = DetectSeparator(line);
      if (IsPreamble(line)) {
        if (!fields_.empty()) preamble_.push_back({std::string(line), number});
        if (preamble_.size() <= kMaxPreambleLines) return absl::OkStatus();
        return NotEdges();
      }
      AG_RETURN_IF_ERROR(Start());
    }
    absl::Status status = AddEdge(line, number);
    return status.ok() ? status : At(Place(number), status);
  }

  absl::StatusOr<ParsedEdgeList> Finish() && {
    if (!started_ && preamble_.size() > 1) return NotEdges();
    if (result_.edges.size() == 0) {
      return Invalid(path_.native(), ": there are no edges in the file");
    }
    return std::move(result_);
  }

  std::string Place(uint64_t line) const {
    return absl::StrCat(path_.native(), ", line ", line);
  }

 private:
  struct Line {
    std::string text;
    uint64_t number;
  };

  // Whether the line is blank or has words where an edge has numbers.
  bool IsPreamble(std::string_view line) {
    if (!Split(line, separator_, fields_).ok()) return false;
    if (fields_.empty()) return true;
    // Two numbers make an edge. So does one, in the first field, to be refused.
    return !IsNumber(fields_[0]) &&
           std::ranges::count_if(fields_, IsNumber) < 2;
  }

  absl::Status NotEdges() const {
    return At(Place(preamble_[1].number),
              Invalid("expected two integer node ids, not ",
                      Quote(preamble_[1].text)));
  }

  // Settles the columns, at the first edge.
  absl::Status Start() {
    started_ = true;
    columns_ = given_.value_or(Columns());
    bool has_header = false;
    for (const Line& line : preamble_) {
      Fields names;
      AG_RETURN_IF_ERROR(
          At(Place(line.number), Split(line.text, separator_, names)));
      const bool is_header =
          !has_header && (Columns::NamesBothEnds(names) ||
                          (&line == &preamble_.back() && names.size() > 1));
      if (names.size() > 1 && IsNumber(names[1])) {
        return At(Place(line.number),
                  At("source", ParseNode(names[0]).status()));
      }
      if (is_header) {
        has_header = true;
        AG_RETURN_IF_ERROR(At(Place(line.number), UseHeader(names)));
      } else {
        result_.notes.push_back(
            absl::StrCat("line ", line.number,
                         " was left out, as a title: ", Quote(line.text)));
      }
    }
    // Tabs that only line things up may come several at a time.
    if (separator_ == '\t' && header_width_ == 0 && !given_) {
      separator_ = kWhitespace;
    }
    result_.edges =
        EdgeList(columns_.weight.has_value(), columns_.time.has_value());
    return absl::OkStatus();
  }

  absl::Status UseHeader(const Fields& names) {
    header_width_ = names.size();
    if (given_) return absl::OkStatus();
    if (fields_.size() > names.size()) {
      return Invalid("the header has ", names.size(),
                     " names but the first edge has ", fields_.size(),
                     " fields; choose the columns with --columns");
    }
    AG_ASSIGN_OR_RETURN(columns_, Columns::FromHeader(names));
    result_.notes.push_back(
        absl::StrCat("edges run from column ", Quote(names[columns_.src]),
                     " to column ", Quote(names[columns_.dst])));
    for (size_t i = 0; i < names.size(); ++i) {
      if (columns_.Reads(i) || names[i].empty()) continue;
      result_.notes.push_back(
          absl::StrCat("column ", Quote(names[i]), " was left out"));
    }
    return absl::OkStatus();
  }

  absl::Status AddEdge(std::string_view line, uint64_t number) {
    AG_RETURN_IF_ERROR(Split(line, separator_, fields_));
    if (fields_.empty()) return absl::OkStatus();
    if (fields_.size() < columns_.width()) {
      return Invalid("expected ", columns_.width(), " fields but found ",
                     fields_.size(), " in ", Quote(line));
    }
    if (!given_ && fields_.size() > std::max(columns_.width(), header_width_) &&
        !std::exchange(noted_extra_, true)) {
      result_.notes.push_back(absl::StrCat(
          "columns after the first ", std::max(columns_.width(), header_width_),
          " were left out, from line ", number,
          " on; name them with --columns to keep them"));
    }
    Edge edge;
    AG_ASSIGN_OR_RETURN(edge.src,
                        At("source", ParseNode(fields_[columns_.src])));
    AG_ASSIGN_OR_RETURN(edge.dst,
                        At("destination", ParseNode(fields_[columns_.dst])));
    if (columns_.weight) {
      AG_ASSIGN_OR_RETURN(edge.weight,
                          At("weight", ParseFloat(fields_[*columns_.weight])));
    }
    if (columns_.time) {
      AG_ASSIGN_OR_RETURN(edge.time,
                          At("time", ParseInteger(fields_[*columns_.time])));
    }
    return result_.edges.Add(edge);
  }

  const Path& path_;
  const std::optional<Columns> given_;
  std::vector<Line> preamble_;
  bool started_ = false;
  char separator_ = kWhitespace;
  Columns columns_;
  size_t header_width_ = 0;
  bool noted_extra_ = false;
  Fields fields_;
  ParsedEdgeList result_;
};

}  // namespace

absl::StatusOr<ParsedEdgeList> ReadEdgeList(
    const Path& path, const std::optional<Columns>& columns,
    Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(LineReader lines,
                      At(path.native(), LineReader::Open(path)));
  Parser parser(path, columns);
  while (true) {
    const absl::StatusOr<std::optional<std::string_view>> next = lines.Next();
    if (!next.ok()) return At(parser.Place(lines.line_number()), next.status());
    const std::optional<std::string_view>& line = *next;
    if (!line) return std::move(parser).Finish();
    AG_RETURN_IF_ERROR(parser.Add(*line, lines.line_number()));
    if (lines.line_number() % kLinesBetweenPolls == 0) {
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
    }
  }
}

}  // namespace aethergraph
