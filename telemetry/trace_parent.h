#ifndef AETHERGRAPH_TELEMETRY_TRACE_PARENT_H_
#define AETHERGRAPH_TELEMETRY_TRACE_PARENT_H_

#include <string>

namespace aethergraph {

// The key of `trace_parent` in the metadata of a call.
inline constexpr char kTraceParent[] = "traceparent";

// A W3C trace parent for this thread's calls to daemons, whose spans then join
// that trace. Empty for none. A pass inherits it from the thread that starts
// it.
inline thread_local std::string trace_parent;

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_TRACE_PARENT_H_
