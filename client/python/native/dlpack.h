#ifndef AETHERGRAPH_CLIENT_PYTHON_NATIVE_DLPACK_H_
#define AETHERGRAPH_CLIENT_PYTHON_NATIVE_DLPACK_H_

#include "client/python/native/support.h"
#include "rdma/stage.h"

namespace aethergraph::python {

// Returns the capsule for __dlpack__, which shares the rows' memory. It holds a
// DLManagedTensorVersioned if `versioned`, and otherwise a DLManagedTensor.
nb::object ToCapsule(const GatheredRows& rows, bool versioned);

}  // namespace aethergraph::python

#endif  // AETHERGRAPH_CLIENT_PYTHON_NATIVE_DLPACK_H_
