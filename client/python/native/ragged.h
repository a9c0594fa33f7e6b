// Attributes of varying length, between Python's lists and ragged arrays.

#ifndef AETHERGRAPH_CLIENT_PYTHON_NATIVE_RAGGED_H_
#define AETHERGRAPH_CLIENT_PYTHON_NATIVE_RAGGED_H_

#include <optional>

#include "client/python/native/support.h"

namespace aethergraph::python {

// Python has a ragged array as ((values, offsets), name of its type). Returns a
// copy if `rows` has that form, and nullopt if it is anything else.
std::optional<Array> CopyIfRagged(nb::handle rows);

void BindRagged(nb::module_& module);

}  // namespace aethergraph::python

#endif  // AETHERGRAPH_CLIENT_PYTHON_NATIVE_RAGGED_H_
