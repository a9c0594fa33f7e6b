// This process's metrics, and its place in a trace.

#include "client/loader/prefetcher.h"
#include "client/python/native/support.h"
#include "engine/base/counters.h"
#include "telemetry/process_metrics.h"
#include "telemetry/trace_parent.h"

namespace aethergraph::python {
namespace {

// Returns the trace parent of the code that is running. Under the GIL.
constinit nb::handle trace_source;

}  // namespace

void AdoptTraceParent() {
  if (trace_source) trace_parent = nb::cast<std::string>(trace_source());
}

void BindTelemetry(nb::module_& module) {
  module.def("metrics", [] { return ToText(ProcessMetrics()); });
  module.def("enable_metrics", [](bool on) { metrics_enabled = on; });
  module.def("set_trace_source", [](nb::handle source) {
    std::exchange(trace_source, source.inc_ref()).dec_ref();
  });
  nb::class_<PrefetchStats>(module, "PrefetchStats")
      .def(nb::init<uint64_t, uint64_t, double>())
      .def("read", [](const PrefetchStats& stats) {
        return nb::make_tuple(stats.hits.load(), stats.misses.load(),
                              stats.wait_seconds.load());
      });
}

}  // namespace aethergraph::python
