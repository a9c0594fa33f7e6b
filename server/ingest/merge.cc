#include "server/ingest/merge.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/functional/overload.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "engine/store/operation_arrays.h"

namespace aethergraph {
namespace {

bool AreAlike(const Operation& first, const Operation& second,
              const Schema& schema) {
  return std::visit(
      absl::Overload{
          [&](const InsertEdges& a, const InsertEdges& b) {
            // In a type that is its own mirror, joining would change the edges'
            // ids.
            return a.edge_type == b.edge_type &&
                   schema.edge_types[a.edge_type].mirror != a.edge_type &&
                   std::ranges::equal(a.attributes, b.attributes, {},
                                      &NamedArray::name, &NamedArray::name);
          },
          [](const DeleteEdges& a, const DeleteEdges& b) {
            return a.edge_type == b.edge_type;
          },
          [](const UpdateFeatures& a, const UpdateFeatures& b) {
            return a.type == b.type && a.rows.name == b.rows.name;
          },
          [](const auto&, const auto&) { return false; },
      },
      first, second);
}

using Arrays = absl::InlinedVector<Array*, 4>;

// Returns the rows of the ragged array at `position` in each of the parts.
absl::StatusOr<Array> JoinRagged(std::span<const Arrays> parts,
                                 size_t position) {
  std::vector<RowSpan> all;
  for (const Arrays& part : parts) {
    for (uint64_t row = 0; row < part[position]->rows(); ++row) {
      AG_ASSIGN_OR_RETURN(all.emplace_back(), RowAt(*part[position], row));
    }
  }
  return PackRows(parts.front()[position]->dtype, all.size(),
                  [&](uint64_t first, std::span<RowSpan> rows) {
                    std::copy_n(&all[first], rows.size(), rows.begin());
                    return absl::OkStatus();
                  });
}

// Appends the arrays of the others to those of the first.
absl::Status Join(std::span<Operation> run) {
  std::vector<Arrays> parts(run.size());
  std::ranges::transform(run, parts.begin(), ArraysOf<Operation>);
  for (size_t i = 0; i < parts.front().size(); ++i) {
    if (IsRagged(parts.front()[i]->dtype)) {
      AG_ASSIGN_OR_RETURN(*parts.front()[i], JoinRagged(parts, i));
      continue;
    }
    uint64_t rows = 0;
    size_t bytes = 0;
    for (const Arrays& part : parts) {
      rows += part[i]->rows();
      bytes += part[i]->data.size();
    }
    AG_ASSIGN_OR_RETURN(Buffer data, Allocate(bytes));
    std::byte* out = data.data();
    for (const Arrays& part : parts) {
      out = std::ranges::copy(part[i]->data.bytes(), out).out;
    }
    parts.front()[i]->shape[0] = rows;
    parts.front()[i]->data = std::move(data);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Operation>> Merge(std::vector<Operation> operations,
                                             const Schema& schema) {
  const auto alike = [&](const Operation& a, const Operation& b) {
    return AreAlike(a, b, schema);
  };
  std::vector<Operation> merged;
  for (const auto run : operations | std::views::chunk_by(alike)) {
    if (run.size() > 1) AG_RETURN_IF_ERROR(Join(run));
    merged.push_back(std::move(run.front()));
  }
  return merged;
}

}  // namespace aethergraph
