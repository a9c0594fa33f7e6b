// Works out what the cells of an attribute hold: numbers, dates or words.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_VALUES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_VALUES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "engine/import/text/table.h"

namespace aethergraph {

// A cell once it has been parsed.
struct Value {
  enum class Kind : uint8_t {
    kMissing,
    kInteger,
    kReal,
    kBool,
    kDate,
    kWord,
    kCode,     // Digits that may not be a number: 007, or too many for int64.
    kTwoWays,  // A number whose comma may be decimal or not, such as 1,250.
  };
  static constexpr size_t kKinds = 8;

  // What a fraction shows of its table's decimal mark, if that is not known.
  enum class Mark : uint8_t {
    kNone,
    kComma,
    kPoint,
    kPointOrThousands,  // Such as 1.250, which is read as a fraction.
  };
  static constexpr size_t kMarks = 4;

  Kind kind = Kind::kMissing;
  // An int64 for a bool, and a number for a code. It is not set for a word.
  Cell cell = {};
  Mark mark = Mark::kNone;
};

// Returns the value of a cell whose source has typed it, so that text is a word
// whatever it spells.
Value TypedValue(const Cell& cell);

// Parses a cell of a text file. `decimal` is its decimal mark, or 0 if unknown.
Value ParseValue(const Cell& cell, char decimal);

// A cell that a message may have to point to.
struct Example {
  std::string place;
  std::string text;
};

// How many values of each kind a column has, and the first of each.
class Tally {
 public:
  uint64_t operator[](Value::Kind kind) const {
    return counts_[std::to_underlying(kind)];
  }
  const Earliest<Example>& first(Value::Kind kind) const {
    return firsts_[std::to_underlying(kind)];
  }
  // The number of values that are not missing.
  uint64_t present() const;
  // The number of integers, reals and codes, and of those that read two ways.
  uint64_t numbers() const;

  // Counts a value. `example` is called for the first of its kind.
  void Count(Value::Kind kind, const auto& example) {
    const size_t i = std::to_underlying(kind);
    if (counts_[i]++ == 0) firsts_[i] = example();
  }
  void Add(const Tally& other);

 private:
  std::array<uint64_t, Value::kKinds> counts_ = {};
  std::array<Earliest<Example>, Value::kKinds> firsts_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_VALUES_H_
