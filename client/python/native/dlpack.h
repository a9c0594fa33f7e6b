#ifndef AETHERGRAPH_CLIENT_PYTHON_NATIVE_DLPACK_H_
#define AETHERGRAPH_CLIENT_PYTHON_NATIVE_DLPACK_H_

#include "client/python/native/support.h"
#include "rdma/stage.h"

namespace aethergraph::python {

// What __dlpack__ returns. It shares the rows' memory.
nb::object ToCapsule(const GatheredRows& rows, bool versioned);

}  // namespace aethergraph::python

#endif  // AETHERGRAPH_CLIENT_PYTHON_NATIVE_DLPACK_H_
