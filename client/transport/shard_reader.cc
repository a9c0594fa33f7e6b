#include "client/transport/shard_reader.h"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>
#include <variant>

#include "client/transport/read_call.h"
#include "client/transport/row_merger.h"
#include "client/wide_ids.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/sampling/read_metrics.h"

namespace aethergraph {
namespace {

// Whether the field only holds the place of the rows of `nodes` nodes.
bool IsOmitted(const Field& field, size_t nodes) {
  return field.type.kind == Kind::kNode && field.is_attribute &&
         field.array.rows() == 0 && nodes > 0;
}

RowsQuery RowsOf(const FeaturesQuery& query, std::span<const int64_t> ids) {
  return {{{query.type.index, {std::string(query.name)}, ids}}};
}

// Returns each shard's part of the query, if it owns any of the nodes. If none
// does, the first is still asked, for the types of the empty arrays.
std::vector<std::optional<Query>> Shares(const RowsQuery& query,
                                         std::span<const Division> divisions,
                                         uint32_t shards) {
  std::vector<std::optional<Query>> queries(shards);
  for (uint32_t shard = 0; shard < shards; ++shard) {
    RowsQuery share = query;
    bool owns_some = false;
    for (size_t i = 0; i < divisions.size(); ++i) {
      share.parts[i].ids = divisions[i].shares[shard];
      owns_some |= !share.parts[i].ids.empty();
    }
    if (owns_some) queries[shard] = std::move(share);
  }
  if (std::ranges::none_of(
          queries, [](const auto& asked) { return asked.has_value(); })) {
    queries[0] = query;
  }
  return queries;
}

}  // namespace

absl::StatusOr<Batch> ShardReader::Read(const Query& query) {
  return Counted(query, [&] {
    return std::visit([&](const auto& typed) { return Answer(typed); }, query);
  });
}

absl::StatusOr<Batch> ShardReader::Answer(SampleQuery query) {
  if (query.options->omit_sharded) return OnAnyShard(query);
  SamplingOptions lean = *query.options;
  lean.omit_sharded = true;
  query.options = &lean;
  AG_ASSIGN_OR_RETURN(Batch batch, OnAnyShard(query));

  RowsQuery rows;
  std::vector<Field*> places;
  std::deque<std::vector<int64_t>> widened;
  for (Field& field : batch.fields) {
    const Array* const nodes =
        field.is_attribute ? batch.Find(field.type, kNodeIds) : nullptr;
    if (nodes == nullptr || !IsOmitted(field, nodes->rows())) continue;
    // The attributes of a type are adjacent, and share its ids.
    if (places.empty() || places.back()->type != field.type) {
      AG_ASSIGN_OR_RETURN(const auto ids,
                          WideIds(*nodes, widened.emplace_back()));
      rows.parts.push_back({field.type.index, {}, ids});
    }
    rows.parts.back().attributes.push_back(field.name);
    places.push_back(&field);
  }
  if (places.empty()) return batch;
  AG_ASSIGN_OR_RETURN(std::vector<Field> gathered, Gather(rows));
  for (size_t i = 0; i < places.size(); ++i) {
    places[i]->array = std::move(gathered[i].array);
  }
  return batch;
}

absl::StatusOr<Batch> ShardReader::Answer(FeaturesQuery query) {
  if (query.omit_sharded || query.type.kind == Kind::kEdge) {
    return OnAnyShard(query);
  }
  if (query.overwritten_only) return AnswerOverwritten(query);
  // One shard checks all the ids, so that an error names the first bad one.
  query.omit_sharded = true;
  AG_ASSIGN_OR_RETURN(Batch batch, OnAnyShard(query));
  if (batch.fields.size() == 1 &&
      IsOmitted(batch.fields[0], query.ids.size())) {
    AG_ASSIGN_OR_RETURN(std::vector<Field> gathered,
                        Gather(RowsOf(query, query.ids)));
    batch.fields[0] = std::move(gathered[0]);
  }
  return batch;
}

absl::StatusOr<Batch> ShardReader::Answer(const RowsQuery& query) {
  Batch batch;
  if (!snapshot_ || query.parts.empty()) {
    AG_ASSIGN_OR_RETURN(batch, OnAnyShard(RowsQuery()));
  }
  if (query.parts.empty()) return batch;
  AG_ASSIGN_OR_RETURN(const std::vector<Field> gathered, Gather(query));
  batch.fields.assign(gathered.begin(), gathered.end());
  return batch;
}

absl::StatusOr<Batch> ShardReader::AnswerOverwritten(
    const FeaturesQuery& query) {
  if (!snapshot_) AG_RETURN_IF_ERROR(OnAnyShard(RowsQuery()).status());
  Batch batch;
  std::vector<int64_t> positions;
  AG_RETURN_IF_ERROR(shards_.OnOwners(cancelled_, [&](Owners& owners) {
    const Division division(query.ids, owners.count());
    std::vector<std::optional<Query>> queries;
    std::vector<std::vector<int64_t>> places(owners.count());
    for (size_t i = 0; i < query.ids.size(); ++i) {
      places[division.owners[i]].push_back(static_cast<int64_t>(i));
    }
    for (const std::vector<int64_t>& ids : division.shares) {
      FeaturesQuery share = query;
      share.ids = ids;
      queries.emplace_back(share);
    }
    AG_ASSIGN_OR_RETURN(const Calls calls, Start(owners, queries));
    positions.clear();
    for (uint32_t shard = 0; shard < owners.count(); ++shard) {
      absl::StatusOr<Batch> reply = calls[shard]->Assemble();
      AG_RETURN_IF_ERROR(owners.Blame(shard, reply.status()));
      batch = *std::move(reply);
      const Array* const found = batch.Find(query.type, kResult);
      if (batch.fields.size() != 2 || found == nullptr ||
          !CheckIds(found->As<const int64_t>(), places[shard].size(), "row")
               .ok()) {
        return Corrupt("the reply lacks the positions of its rows");
      }
      for (const int64_t i : found->As<const int64_t>()) {
        positions.push_back(places[shard][i]);
      }
    }
    return absl::OkStatus();
  }));
  if (positions.empty()) return batch;
  std::ranges::sort(positions);
  std::vector<int64_t> ids(positions.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = query.ids[positions[i]];
  AG_ASSIGN_OR_RETURN(std::vector<Field> gathered, Gather(RowsOf(query, ids)));
  AG_ASSIGN_OR_RETURN(const Buffer where,
                      CopyOf(std::as_bytes(std::span(positions))));
  batch.fields = {std::move(gathered[0]),
                  {query.type,
                   std::string(kResult),
                   false,
                   {DType::kInt64, {positions.size()}, where}}};
  return batch;
}

absl::Status ShardReader::AwaitOwners() {
  return shards_.OnOwners(cancelled_, [&](Owners& owners) {
    const std::vector<std::optional<Query>> queries(owners.count(),
                                                    RowsQuery());
    AG_ASSIGN_OR_RETURN(const Calls calls, Start(owners, queries));
    for (uint32_t shard = 0; shard < owners.count(); ++shard) {
      AG_RETURN_IF_ERROR(
          owners.Blame(shard, calls[shard]->Assemble().status()));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Batch> ShardReader::OnAnyShard(const Query& query) {
  Batch batch;
  AG_RETURN_IF_ERROR(shards_.OnAny(
      ReplicaSet::Among::kShards, ReplicaSet::Prefer::kIdlest, cancelled_,
      [&](const Daemon& daemon, Cancelled stop) {
        AG_ASSIGN_OR_RETURN(const ReadPoint point, Point(daemon, stop));
        AG_ASSIGN_OR_RETURN(const auto call,
                            daemon->StartRead(query, point, stop));
        AG_ASSIGN_OR_RETURN(batch, call->Assemble());
        return absl::OkStatus();
      }));
  epoch_ = {batch.epoch, batch.run};
  batch.run = 0;
  return batch;
}

absl::StatusOr<std::vector<Field>> ShardReader::Gather(const RowsQuery& query) {
  std::vector<Field> fields;
  AG_RETURN_IF_ERROR(shards_.OnOwners(cancelled_, [&](Owners& owners) {
    std::vector<Division> divisions;
    divisions.reserve(query.parts.size());
    for (const RowsQuery::Part& part : query.parts) {
      divisions.emplace_back(part.ids, owners.count());
    }
    AG_ASSIGN_OR_RETURN(
        const Calls calls,
        Start(owners, Shares(query, divisions, owners.count())));
    RowMerger merger(calls);
    const absl::Status merged = [&] {
      fields.clear();
      for (size_t i = 0; i < divisions.size(); ++i) {
        for (size_t left = query.parts[i].attributes.size(); left > 0; --left) {
          AG_ASSIGN_OR_RETURN(fields.emplace_back(), merger.Next(divisions[i]));
        }
      }
      return merger.Finish();
    }();
    return owners.Blame(merger.last_read(), merged);
  }));
  return fields;
}

absl::StatusOr<ShardReader::Calls> ShardReader::Start(
    Owners& owners, const std::vector<std::optional<Query>>& queries) {
  // All are chosen first, so that none works in vain while another is down.
  std::vector<const Owners::Owner*> chosen(owners.count());
  std::vector<ReadPoint> points(owners.count());
  for (uint32_t shard = 0; shard < owners.count(); ++shard) {
    if (!queries[shard]) continue;
    AG_ASSIGN_OR_RETURN(chosen[shard], owners.Take(shard));
    const absl::StatusOr<ReadPoint> point =
        Point(chosen[shard]->daemon, chosen[shard]->stop);
    AG_RETURN_IF_ERROR(owners.Blame(shard, point.status()));
    points[shard] = *point;
  }
  Calls calls(owners.count());
  for (uint32_t shard = 0; shard < owners.count(); ++shard) {
    const std::optional<Query>& query = queries[shard];
    if (!query) continue;
    const auto& [daemon, stop] = *chosen[shard];
    AG_ASSIGN_OR_RETURN(calls[shard],
                        daemon->StartRead(*query, points[shard], stop));
  }
  return calls;
}

absl::StatusOr<ReadPoint> ShardReader::Point(const Daemon& daemon,
                                             Cancelled stop) const {
  if (snapshot_) return (*snapshot_)(daemon, stop);
  return ReadPoint{.epoch = epoch_};
}

}  // namespace aethergraph
