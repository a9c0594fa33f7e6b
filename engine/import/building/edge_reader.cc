#include "engine/import/building/edge_reader.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/import/text/time_column.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

using Role = Numbering::Role;

// For each relation, the indexes of the block's edges that have it.
using Relations = absl::flat_hash_map<std::string, std::vector<uint32_t>>;

absl::Status TooManyRelations() {
  return OverLimit("a graph has at most ", kMaxTypes,
                   " relations; --columns can leave them out");
}

// Returns the elements of `values` at the indexes `chosen`.
template <class T>
std::vector<T> Pick(const std::vector<T>& values,
                    std::span<const uint32_t> chosen) {
  std::vector<T> picked(chosen.size());
  std::ranges::transform(chosen, picked.begin(),
                         [&](uint32_t i) { return values[i]; });
  return picked;
}

// Parses the edges of one block.
class BlockEdges {
 public:
  BlockEdges(const ScannedBlock& scanned, const EdgeLayout& layout,
             GraphBuilder& builder)
      : scanned_(scanned),
        layout_(layout),
        columns_(layout.columns),
        width_(columns_.width()),
        builder_(builder),
        src_(builder.numbering(layout.src_type), Role::kSource, scanned),
        dst_(builder.numbering(layout.dst_type), Role::kDestination, scanned),
        without_neighbors_(builder.numbering(layout.src_type), Role::kNode,
                           scanned),
        times_(builder.options().time_digits) {}

  // Parses the block, and calls `add(relation, piece)` for each relation that
  // has edges in it.
  absl::Status Read(const auto& add) {
    AG_RETURN_IF_ERROR(
        scanned_.block.ForEachRow([&](Cells cells, uint64_t row) {
          if (rows++ == 0) first_row = row;
          return layout_.lines == LineFormat::kEdges ? AddEdge(cells, row)
                                                     : AddNeighbors(cells, row);
        }));
    AG_ASSIGN_OR_RETURN(const std::vector<NodeId> without_neighbors,
                        std::move(without_neighbors_).Finish());
    AG_RETURN_IF_ERROR(
        builder_.StoreTokens(layout_.src_type, without_neighbors).status());
    AG_ASSIGN_OR_RETURN(const std::vector<NodeId> src,
                        std::move(src_).Finish());
    AG_ASSIGN_OR_RETURN(const std::vector<NodeId> dst,
                        std::move(dst_).Finish());
    // `select(column)` returns the values of this relation's edges.
    const auto add_piece = [&](std::string_view relation,
                               const auto& select) -> absl::Status {
      EdgePiece piece = {scanned_.position(), {}, {}, {}, times_.digits()};
      AG_ASSIGN_OR_RETURN(piece.src,
                          builder_.StoreTokens(layout_.src_type, select(src)));
      AG_ASSIGN_OR_RETURN(piece.dst,
                          builder_.StoreTokens(layout_.dst_type, select(dst)));
      if (columns_.weight) {
        AG_ASSIGN_OR_RETURN(piece.columns.emplace_back(),
                            builder_.slabs().Store(select(weights_)));
      }
      if (columns_.time) {
        AG_ASSIGN_OR_RETURN(piece.columns.emplace_back(),
                            builder_.slabs().Store(select(times_.values())));
      }
      return add(relation, std::move(piece));
    };
    if (!columns_.relation && !src.empty()) {
      return add_piece(kDefaultRelation, std::identity());
    }
    for (const auto& [relation, edges] : relations_) {
      AG_RETURN_IF_ERROR(add_piece(
          relation, [&](const auto& all) { return Pick(all, edges); }));
    }
    return absl::OkStatus();
  }

  uint64_t rows = 0;       // The number of rows that were read.
  uint64_t first_row = 0;  // The number of the first of those rows.
  // The number of the first row with more fields than were read, or 0 if none.
  uint64_t first_wide_row = 0;

 private:
  absl::Status AddEdge(Cells cells, uint64_t row) {
    if (cells.size() != width_) [[unlikely]] {
      AG_RETURN_IF_ERROR(CheckWidth(cells, row));
    }
    AG_RETURN_IF_ERROR(src_.Add(cells[columns_.src], row));
    AG_RETURN_IF_ERROR(dst_.Add(cells[columns_.dst], row));
    if (columns_.weight) {
      AG_RETURN_IF_ERROR(At("weight", AddWeight(cells[*columns_.weight])));
    }
    if (columns_.time) {
      AG_RETURN_IF_ERROR(At("time", times_.Add(cells[*columns_.time])));
    }
    if (columns_.relation) {
      return At("relation", AddRelation(cells[*columns_.relation]));
    }
    return absl::OkStatus();
  }

  absl::Status CheckWidth(Cells cells, uint64_t row) {
    if (cells.empty()) return Invalid("the table has no columns");
    if (cells.size() < width_) {
      return Invalid("expected ", width_, " fields, but there are ",
                     cells.size(), ", ending with ",
                     Quote(ToText(cells.back())),
                     cells.size() == 1 && IsWord(cells[0])
                         ? "; if it holds several, pass --separator"
                         : "");
    }
    if (cells.size() > layout_.max_fields) {
      return Invalid("there are ", cells.size(),
                     " fields, but the header names ", layout_.max_fields,
                     "; say what each holds with --columns");
    }
    if (first_wide_row == 0) first_wide_row = row;
    return absl::OkStatus();
  }

  absl::Status AddWeight(const Cell& cell) {
    AG_ASSIGN_OR_RETURN(const double weight, ToDouble(cell));
    if (!std::isfinite(weight)) {
      return Invalid(Quote(ToText(cell)), " is not a finite number");
    }
    if (weight < 0 && !layout_.allow_negative_weights) {
      return Invalid(
          ToText(cell),
          " is negative, and cannot be sampled by; --columns can leave it out");
    }
    return StoreFloat(weight, DType::kFloat32,
                      reinterpret_cast<std::byte*>(&weights_.emplace_back()));
  }

  absl::Status AddRelation(const Cell& cell) {
    if (IsMissing(cell)) return Invalid("it is missing");
    const auto [entry, is_new] = relations_.try_emplace(ToText(cell));
    entry->second.push_back(src_.size() - 1);
    if (!is_new) return absl::OkStatus();
    return relations_.size() > kMaxTypes ? TooManyRelations()
                                         : CheckName(entry->first);
  }

  // Adds a row of an adjacency list: a source, and then its neighbors.
  absl::Status AddNeighbors(Cells cells, uint64_t row) {
    constexpr std::string_view kPunctuation = " \t,;:[]";
    ids_.clear();
    for (const Cell& cell : cells) {
      const auto* text = std::get_if<std::string_view>(&cell);
      if (text != nullptr && text->find_first_not_of("0123456789 \t,;:[]") ==
                                 std::string_view::npos) {
        // Lists of numbers come as "0: 1 2", "0<tab>1,2" and "0,[1, 2]".
        for (const std::string_view id : absl::StrSplit(
                 *text, absl::ByAnyChar(kPunctuation), absl::SkipEmpty())) {
          ids_.emplace_back(id);
        }
      } else if (text != nullptr && !ids_.empty() && text->starts_with("['") &&
                 text->ends_with("']")) {
        // Python prints a list of strings as "['a', 'b']".
        for (const std::string_view id :
             absl::StrSplit(text->substr(2, text->size() - 4), "', '")) {
          ids_.emplace_back(id);
        }
      } else if (text != nullptr && ids_.empty()) {
        // The source may end with a colon, as in "a:" or "a: b".
        for (const std::string_view id : absl::StrSplit(
                 absl::StripSuffix(*text, ":"), absl::MaxSplits(": ", 1))) {
          ids_.emplace_back(id);
        }
      } else {
        ids_.push_back(cell);
      }
    }
    if (IsMissing(cells[0]) || ids_.empty()) {
      return Invalid("the source is missing");
    }
    AG_RETURN_IF_ERROR(
        (ids_.size() == 1 ? without_neighbors_ : src_).Add(ids_[0], row));
    for (size_t i = 1; i < ids_.size(); ++i) {
      if (i > 1) src_.Repeat();
      AG_RETURN_IF_ERROR(dst_.Add(ids_[i], row));
    }
    return absl::OkStatus();
  }

  const ScannedBlock& scanned_;
  const EdgeLayout& layout_;
  const Columns& columns_;
  const size_t width_;
  GraphBuilder& builder_;
  Numbering::Tokens src_;
  Numbering::Tokens dst_;
  // Nodes that an adjacency list gives with no neighbors.
  Numbering::Tokens without_neighbors_;
  std::vector<float> weights_;
  TimeColumn times_;
  Relations relations_;
  std::vector<Cell> ids_;  // The ids in the current row of an adjacency list.
};

// For each unit of time, as TimeColumn's digits, the file and line of the first
// block that used it.
using TimeUnits = std::map<int, Earliest<std::string>>;

// Converts all times to the finest unit that any block chose.
absl::Status UnifyTimes(std::span<EdgeList> lists, const TimeUnits& units,
                        GraphBuilder& builder) {
  if (units.empty()) return absl::OkStatus();
  const auto& [finest, place] = *units.rbegin();
  const auto& coarse_place = units.begin()->second;
  const auto& later =
      coarse_place.position < place.position ? place : coarse_place;
  for (EdgeList& list : lists) {
    for (EdgePiece& piece : list.pieces) {
      AG_RETURN_IF_ERROR(At(later.value.value_or(""),
                            Rescale(piece.columns.back().As<int64_t>(),
                                    piece.time_digits, finest)));
    }
  }
  if (finest >= TimeColumn::kFractions) {
    builder.Note(absl::StrCat(
        "times have fractions, so all were read as seconds, and are stored as ",
        UnitName(finest)));
  } else if (finest == TimeColumn::kIntegers &&
             builder.options().time_digits > 0) {
    builder.Note(
        "times are whole numbers, and are stored as they are; --time-unit "
        "applies to dates and to seconds with fractions");
  } else if (finest != TimeColumn::kIntegers &&
             !builder.options().time_digits) {
    builder.Note(
        absl::StrCat("times are stored as ", UnitName(finest),
                     " since 1970 in UTC; --time-unit chooses another unit"));
  }
  return absl::OkStatus();
}

// Gathers the edges that several threads parse into one list for each relation.
class EdgeCollector {
 public:
  EdgeCollector(const EdgeLayout& layout, GraphBuilder& builder)
      : layout_(layout), builder_(builder) {
    if (!layout.columns.relation) relations_.try_emplace(kDefaultRelation);
  }

  // Parses a block and adds its edges. Thread-safe.
  absl::Status AddBlock(const ScannedBlock& scanned) {
    const auto place = [&](uint64_t row) {
      return Earliest<std::string>{scanned.table.Place(row),
                                   scanned.position()};
    };
    BlockEdges edges(scanned, layout_, builder_);
    AG_RETURN_IF_ERROR(
        edges.Read([&](std::string_view relation, EdgePiece piece) {
          const MutexLock lock(mutex_);
          if (layout_.columns.time) {
            units_[piece.time_digits].Offer(place(edges.first_row));
          }
          relations_[std::string(relation)].push_back(std::move(piece));
          return relations_.size() > kMaxTypes
                     ? At(scanned.table.name, TooManyRelations())
                     : absl::OkStatus();
        }));
    const MutexLock lock(mutex_);
    rows_ += edges.rows;
    if (edges.first_wide_row != 0) {
      first_wide_row_.Offer(place(edges.first_wide_row));
    }
    return absl::OkStatus();
  }

  // Returns the edges of all blocks, in the order of the input.
  absl::StatusOr<EdgesRead> Finish() && {
    std::vector<AttributeInfo> attributes;
    if (layout_.columns.weight) {
      attributes.push_back(
          {std::string(kWeightAttribute), DType::kFloat32, {}});
    }
    if (layout_.columns.time) {
      attributes.push_back({std::string(kTimeAttribute), DType::kInt64, {}});
    }
    const MutexLock lock(mutex_);
    EdgesRead result = {{}, rows_, first_wide_row_.value};
    for (auto& [relation, pieces] : relations_) {
      std::ranges::sort(pieces, {}, &EdgePiece::position);
      result.lists.push_back({layout_.src_type, relation, layout_.dst_type,
                              attributes, std::move(pieces)});
    }
    AG_RETURN_IF_ERROR(UnifyTimes(result.lists, units_, builder_));
    return result;
  }

 private:
  const EdgeLayout& layout_;
  GraphBuilder& builder_;

  Mutex mutex_;
  std::map<std::string, std::vector<EdgePiece>> relations_
      ABSL_GUARDED_BY(mutex_);
  TimeUnits units_ ABSL_GUARDED_BY(mutex_);
  uint64_t rows_ ABSL_GUARDED_BY(mutex_) = 0;
  Earliest<std::string> first_wide_row_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<EdgesRead> ReadEdges(size_t tables, OpenTable open,
                                    const EdgeLayout& layout,
                                    GraphBuilder& builder) {
  EdgeCollector collector(layout, builder);
  AG_RETURN_IF_ERROR(ScanTables(
      tables, open,
      [&](const ScannedBlock& scanned) { return collector.AddBlock(scanned); },
      builder.job()));
  return std::move(collector).Finish();
}

absl::StatusOr<EdgesRead> ReadEdges(const std::shared_ptr<Table>& table,
                                    const EdgeLayout& layout,
                                    GraphBuilder& builder) {
  builder.job().Begin("reading", table->info.size);
  builder.AddNotesOf(table->info);
  return ReadEdges(1, [&](size_t) { return table; }, layout, builder);
}

}  // namespace aethergraph
