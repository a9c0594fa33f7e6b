// Small graphs, and ways to look at results.

#ifndef AETHERGRAPH_TESTS_SUPPORT_GRAPHS_H_
#define AETHERGRAPH_TESTS_SUPPORT_GRAPHS_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/base/isa.h"
#include "engine/base/random.h"
#include "engine/graph/edge_input.h"
#include "engine/graph/static_graph.h"
#include "engine/memory/memory.h"
#include "engine/sampling/batch.h"
#include "tests/support/testing.h"

namespace aethergraph {

using Ids = std::vector<int64_t>;

template <class T>
Array ArrayOf(DType dtype, const std::vector<T>& values,
              const Shape& shape = {}) {
  return {dtype, shape.empty() ? Shape{values.size()} : shape,
          Must(CopyOf(std::as_bytes(std::span(values))))};
}

inline Array Int64s(const Ids& values) {
  return ArrayOf(DType::kInt64, values);
}

inline Ids RandomIds(size_t count, uint64_t bound, Random& random) {
  Ids ids(count);
  for (int64_t& id : ids) id = static_cast<int64_t>(random.Below(bound));
  return ids;
}

inline StaticGraph GraphOf(uint64_t nodes, const Ids& src, const Ids& dst) {
  return Must(StaticGraph::Homogeneous(
      Must(IndexEdges(nodes, nodes, Int64s(src), Int64s(dst)))));
}

// With an attribute `x` of `dim` floats a node.
inline StaticGraph RandomGraph(uint64_t nodes, size_t edges, uint64_t dim,
                               uint64_t seed = 1) {
  Random random(seed);
  const Ids src = RandomIds(edges, nodes, random);
  StaticGraph graph = GraphOf(nodes, src, RandomIds(edges, nodes, random));
  std::vector<float> x(nodes * dim);
  for (float& value : x) value = static_cast<float>(random.Below(1000));
  CHECK_OK(graph.SetAttribute(kNodes, "x",
                              ArrayOf(DType::kFloat32, x, {nodes, dim})));
  return graph;
}

inline Ids IdsOf(const Batch& batch, TypeId type, std::string_view name) {
  return ToVector(batch.Find(type, name)->As<int64_t>());
}

inline std::string BytesOf(const Buffer& buffer) {
  return {buffer.As<char>().begin(), buffer.As<char>().end()};
}

inline std::string BytesOf(const Batch& batch) {
  std::string bytes;
  for (const Field& field : batch.fields) {
    bytes += field.name + BytesOf(field.array.data);
  }
  return bytes;
}

// Runs `test` with each instruction set that this processor has.
void ForEachIsa(const auto& test) {
  for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
    if (isa > SupportedIsa()) break;
    SCOPED_TRACE(absl::StrCat("instruction set ", std::to_underlying(isa)));
    LimitIsa(isa);
    test();
  }
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_SUPPORT_GRAPHS_H_
