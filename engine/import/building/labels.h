// Reads the labels of a table. Whether they are integers, other numbers or
// names of classes is known only after the last row. Until then each label is
// held as a double: either the number itself, or the name's entry number in a
// Dictionary.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_LABELS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_LABELS_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/import/building/attribute_rows.h"
#include "engine/import/building/dictionary.h"
#include "engine/import/building/slabs.h"

namespace aethergraph {

// The state that all blocks of one table of labels share. Thread-safe.
class Labels {
 public:
  class Values;

  // Converts `rows`, whose pieces came from Values::Finish, to their final
  // type. Classes are numbered in the order of their names. A missing label
  // becomes -1 in int64 and NaN in float32. Fails if numbers and names are
  // mixed.
  absl::Status Finish(AttributeRows& rows) const;

 private:
  // Counts the labels of one kind: numbers or names.
  struct Tally {
    uint64_t count = 0;
    Earliest<std::string> first;  // The file, line and text of the first one.
  };

  Dictionary classes_;
  mutable Mutex mutex_;
  // The tallies of numbers and of names, in that order.
  std::array<Tally, 2> tallies_ ABSL_GUARDED_BY(mutex_);
};

// Collects the labels of one block, on one thread.
class Labels::Values {
 public:
  Values(Labels& labels, const ScannedBlock& scanned)
      : labels_(labels), scanned_(scanned) {}

  absl::Status Add(const Cell& cell, uint64_t row);
  // Adds the block's names and tallies to the shared Labels, and returns its
  // labels as doubles, stored in `slabs`.
  absl::StatusOr<Buffer> Finish(Slabs& slabs) &&;

 private:
  Labels& labels_;
  const ScannedBlock& scanned_;
  std::vector<double> values_;  // Numbers, or indexes into `names_`.
  Texts names_;
  std::array<Tally, 2> tallies_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_LABELS_H_
