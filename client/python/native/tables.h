// Hands a description of several tables to the importer.

#ifndef AETHERGRAPH_CLIENT_PYTHON_NATIVE_TABLES_H_
#define AETHERGRAPH_CLIENT_PYTHON_NATIVE_TABLES_H_

#include "client/python/native/support.h"

namespace aethergraph::python {

void BindTables(nb::module_& module);

}  // namespace aethergraph::python

#endif  // AETHERGRAPH_CLIENT_PYTHON_NATIVE_TABLES_H_
