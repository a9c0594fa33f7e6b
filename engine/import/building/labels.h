// The labels of a table. Whether they are integers, other numbers or names of
// classes shows only at the end, so until then each is a double: the number,
// or the name's entry in a dictionary.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_LABELS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_LABELS_H_

#include <array>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/attribute_rows.h"
#include "engine/import/building/dictionary.h"
#include "engine/import/building/slabs.h"

namespace aethergraph {

class Labels {
 public:
  class Values;

  // Gives `rows`, whose pieces came from Values::Keep, their final type.
  // Classes are numbered in the order of their names. A missing label is -1 or
  // NaN.
  absl::Status Finish(AttributeRows& rows) const;

 private:
  // Of numbers, or of names.
  struct Tally {
    uint64_t count = 0;
    Earliest<std::string> first;  // Its place, and itself.
  };

  std::mutex mutex_;
  Dictionary classes_;
  std::array<Tally, 2> tallies_;
};

// Those of one block.
class Labels::Values {
 public:
  Values(Labels& labels, const Scanned& scanned)
      : labels_(labels), scanned_(scanned) {}

  absl::Status Add(const Cell& cell, uint64_t row);
  absl::StatusOr<Buffer> Keep(Slabs& slabs) &&;

 private:
  Labels& labels_;
  const Scanned& scanned_;
  std::vector<double> values_;
  Texts names_;
  std::array<Tally, 2> tallies_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_LABELS_H_
