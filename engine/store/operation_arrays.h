#ifndef AETHERGRAPH_ENGINE_STORE_OPERATION_ARRAYS_H_
#define AETHERGRAPH_ENGINE_STORE_OPERATION_ARRAYS_H_

#include <concepts>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/base/fields.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Appends a pointer to each Array in `value`, at any depth, to `arrays`.
template <class T>
void CollectArrays(T& value, auto& arrays) {
  if constexpr (std::same_as<const T, const Array>) {
    arrays.push_back(&value);
  } else if constexpr (HasFields<T>) {
    ForEachField(value, [&](const char*, auto& member) {
      CollectArrays(member, arrays);
      return absl::OkStatus();
    }).IgnoreError();
  } else if constexpr (std::same_as<const T, const std::vector<NamedArray>>) {
    for (auto& rows : value) CollectArrays(rows, arrays);
  }
}

// Returns the ids and the rows of an operation, in the order of its members.
// They are const if the operation is.
template <class AnyOperation>
auto ArraysOf(AnyOperation& operation) {
  using AnyArray =
      std::conditional_t<std::is_const_v<AnyOperation>, const Array, Array>;
  absl::InlinedVector<AnyArray*, 4> arrays;
  std::visit([&](auto& typed) { CollectArrays(typed, arrays); }, operation);
  return arrays;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_OPERATION_ARRAYS_H_
