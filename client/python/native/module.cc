// The aethergraph._native module. Keep _native.pyi in step with it.

#include "client/python/native/ragged.h"
#include "client/python/native/support.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature.
NB_MODULE(_native, module) {
  // Objects that a traceback or a daemon thread holds at exit are no leak.
  nanobind::set_leak_warnings(false);
  aethergraph::python::BindSchemas(module);
  aethergraph::python::BindSources(module);
  aethergraph::python::BindConnections(module);
  aethergraph::python::BindTelemetry(module);
  aethergraph::python::BindGraphs(module);
  aethergraph::python::BindImports(module);
  aethergraph::python::BindWrites(module);
  aethergraph::python::BindRagged(module);
  aethergraph::python::BindEvents(module);
  aethergraph::python::BindRdma(module);
  aethergraph::python::BindLoaders(module);
  aethergraph::python::BindCaches(module);
}
