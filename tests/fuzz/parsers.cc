#include "tests/fuzz/parsers.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "engine/memory/q8.h"
#include "engine/memory/ragged.h"
#include "engine/sampling/reader.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

constexpr uint64_t kMostNodes = 1 << 20;

void TouchBytes(std::span<const std::byte> bytes) {
  const std::string copy(AsText(bytes).substr(0, 1 << 20));
  asm volatile("" : : "r"(copy.data()) : "memory");
}

// The first and the last, if there are any.
std::vector<int64_t> EndsOf(uint64_t count) {
  if (count == 0) return {};
  return {0, static_cast<int64_t>(count - 1)};
}

void ExerciseEdges(const Snapshot& snapshot, uint32_t type) {
  const Schema& schema = snapshot.schema();
  const EdgeTypeInfo& info = schema.edge_types[type];
  // Building a missing index rightly takes memory for each node.
  if (schema.node_types[info.src].count > kMostNodes ||
      schema.node_types[info.dst].count > kMostNodes) {
    return;
  }
  for (const Direction direction : {Direction::kOut, Direction::kIn}) {
    const uint32_t own = info.row_type(direction);
    const std::vector<int64_t> nodes = EndsOf(schema.node_types[own].count);
    SamplingOptions options = {.direction = direction, .seed_type = own};
    options.fanouts.resize(schema.edge_types.size());
    options.fanouts[type] = {2, kAllNeighbors};
    Ask(snapshot, SampleQuery{&options, nodes});
    Ask(snapshot, DegreesQuery{type, direction, nodes});
    Ask(snapshot, NeighborsQuery{type, direction, 0});
    Ask(snapshot, HasEdgesQuery{type, nodes, nodes});
    options.weight_attribute = "edge_weight";
    Ask(snapshot, SampleQuery{&options, nodes});
    options.weight_attribute.reset();
    options.time = {"time"};
    Ask(snapshot,
        SampleQuery{.options = &options, .seeds = nodes, .times = nodes});
  }
  // These two can read the index without the sampler's checks.
  const int64_t path[] = {type};
  const int64_t fanouts[] = {2};
  const std::vector<int64_t> starts = EndsOf(schema.node_types[info.src].count);
  Ask(snapshot, RandomWalksQuery{path, starts, info.src == info.dst ? 3U : 1U});
  const std::vector<int64_t> times(starts.size(), INT64_MAX);
  Ask(snapshot,
      TemporalNeighborsQuery{path, starts, times, fanouts, "time", true});
}

}  // namespace

const Path& FixturePath() {
  static const absl::NoDestructor<Path> path([] {
    const char* const given = std::getenv("FUZZ_GRAPH");
    CHECK(given != nullptr) << "run this by ./dev fuzz";
    return Path(given);
  }());
  return *path;
}

const DirectoryContents& Fixture() {
  static const absl::NoDestructor contents(Must(LoadGraph(FixturePath())));
  return *contents;
}

void Touch(const Array& array) {
  CHECK_EQ(array.data.size(), Must(ByteSize(array.dtype, array.shape)));
  TouchBytes(array.data.bytes());
  if (array.dtype == DType::kQ8 && array.data.size() < 1 << 20) {
    Dequantize(array).IgnoreError();
  }
  if (!IsRagged(array.dtype)) return;
  for (uint64_t i = 0; i < std::min<uint64_t>(array.rows(), 100); ++i) {
    TouchBytes(RowAt(array, i).value_or(RowSpan()));
  }
}

bool IsSmall(const Schema& schema) {
  return std::ranges::all_of(schema.types(), [&](TypeId type) {
    const uint64_t rows = schema.PublicIdBound(type);
    const auto is_small = [&](const AttributeInfo& attribute) {
      return attribute.row_bytes() <= kMostNodes / std::max<uint64_t>(rows, 1);
    };
    return rows <= kMostNodes &&
           std::ranges::all_of(schema[type].attributes, is_small);
  });
}

std::vector<std::string_view> PartsOf(std::string_view bytes) {
  return absl::StrSplit(bytes, "\f\f");
}

void Ask(const Snapshot& snapshot, const Query& query) {
  static const absl::NoDestructor pool(Must(BlockPool::Create(64 << 20)));
  static absl::NoDestructor<Reader> reader;
  int polls = 0;
  const absl::StatusOr<Batch> batch = reader->Read(
      snapshot, query, {**pool, 4 << 20, [&] { return ++polls > 1000; }});
  if (!batch.ok()) return;
  for (const Field& field : batch->fields) Touch(field.array);
}

void Exercise(const Snapshot& snapshot) {
  const Schema& schema = snapshot.schema();
  for (const TypeId type : schema.types()) {
    const std::vector<int64_t> ids = EndsOf(schema.PublicIdBound(type));
    for (const AttributeInfo& attribute : schema[type].attributes) {
      Ask(snapshot, FeaturesQuery{type, attribute.name, ids});
    }
    if (type.kind == Kind::kEdge) {
      ExerciseEdges(snapshot, type.index);
    } else {
      Ask(snapshot, ExternalIdsQuery{type.index, ids});
      Ask(snapshot, NodesQuery{type.index, ids});
      Ask(snapshot, NodesQuery{type.index, {}, {"ann"}});
      Ask(snapshot, DeletedNodesQuery{type.index});
      Ask(snapshot, ChangedNodesQuery{type.index, snapshot.epoch() - 1});
    }
  }
}

}  // namespace aethergraph
