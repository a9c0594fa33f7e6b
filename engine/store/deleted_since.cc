#include "engine/store/deleted_since.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/graph/edge_scan.h"

namespace aethergraph {
namespace {

bool LostNodes(const Snapshot& earlier, const Snapshot& later, uint32_t type) {
  const TypeInfo& info = earlier.schema().node_types[type];
  return later.schema().node_types[type].deleted > info.deleted &&
         std::ranges::any_of(AllNodes(info.count), [&](uint64_t node) {
           return later.nodes(type).IsDeleted(node) &&
                  !earlier.nodes(type).IsDeleted(node);
         });
}

absl::StatusOr<bool> LostEdges(const Snapshot& earlier, const Snapshot& later,
                               uint32_t type) {
  const Direction direction =
      later.HasIndex(type, Direction::kIn) ? Direction::kIn : Direction::kOut;
  AG_ASSIGN_OR_RETURN(const Adjacency before, earlier.Edges(type, direction));
  AG_ASSIGN_OR_RETURN(const Adjacency after, later.Edges(type, direction));
  const Schema& schema = earlier.schema();
  const uint64_t rows =
      schema.node_types[schema.edge_types[type].row_type(direction)].count;
  bool lost = false;
  std::vector<std::array<uint64_t, 3>> kept;  // Row, neighbor and public id.
  for (uint64_t first = 0; first < rows && !lost; first += kLiveBlock) {
    const auto block =
        std::views::iota(first, std::min<uint64_t>(rows, first + kLiveBlock));
    kept.clear();
    AG_RETURN_IF_ERROR(ForEachEdge(
        after, block, [&](NodeId row, NodeId neighbor, uint64_t id) {
          kept.push_back({row, neighbor, later.public_ids(type).Of(id)});
        }));
    std::ranges::sort(kept);
    AG_RETURN_IF_ERROR(ForEachEdge(
        before, block, [&](NodeId row, NodeId neighbor, uint64_t id) {
          // An edge without an id may have gained one, so any id matches it.
          const bool has_id = id != kNoEdgeId;
          const std::array<uint64_t, 3> edge = {
              row, neighbor, has_id ? earlier.public_ids(type).Of(id) : 0};
          const auto found = std::ranges::lower_bound(kept, edge);
          lost |= found == kept.end() ||
                  !std::equal(edge.begin(), edge.begin() + (has_id ? 3 : 2),
                              found->begin());
        }));
  }
  return lost;
}

// Describes one thing that `earlier` has and `later` lacks, if there is any.
absl::StatusOr<std::optional<std::string>> FindLost(const Snapshot& earlier,
                                                    const Snapshot& later) {
  const Schema& schema = earlier.schema();
  for (const TypeId type : schema.types()) {
    for (const AttributeInfo& attribute : schema[type].attributes) {
      const auto loss =
          later.cursors().find(LostAttributeCursor(type, attribute.name));
      if (loss == later.cursors().end() || loss->second <= earlier.epoch()) {
        continue;
      }
      return absl::StrCat("the dropped or renamed attribute ",
                          Quote(attribute.name));
    }
    AG_ASSIGN_OR_RETURN(const bool lost,
                        type.kind == Kind::kNode
                            ? LostNodes(earlier, later, type.index)
                            : LostEdges(earlier, later, type.index));
    if (lost) {
      return absl::StrCat("deleted ", NameOf(type.kind), "s of ",
                          schema.Label(type));
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status CheckNoTagHoldsDeleted(Tags& tags, const Snapshot& newest) {
  AG_ASSIGN_OR_RETURN(const TagEpochs epochs, tags.List());
  std::vector<std::string> holders;
  for (const auto& [name, epoch] : epochs) {
    if (epoch == newest.epoch()) continue;
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot tagged, tags.Pin(name));
    AG_ASSIGN_OR_RETURN(const std::optional<std::string> lost,
                        FindLost(*tagged, newest));
    if (!lost) continue;
    // gRPC limits the length of an error, so only the first few say what.
    constexpr size_t kDescribed = 5;
    holders.push_back(holders.size() < kDescribed
                          ? absl::StrCat(Quote(name), " (", *lost, ")")
                          : Quote(name));
  }
  if (holders.empty()) return absl::OkStatus();
  constexpr size_t kListed = 30;
  if (holders.size() > kListed) {
    holders[kListed] = absl::StrCat("and ", holders.size() - kListed, " more");
    holders.resize(kListed + 1);
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "the graph has been purged, but these tags still hold what was deleted: ",
      absl::StrJoin(holders, ", "), "; drop them, and purge again"));
}

}  // namespace aethergraph
