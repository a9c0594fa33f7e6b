// What all the bindings share: the GIL, errors and arrays.

#ifndef AETHERGRAPH_CLIENT_PYTHON_NATIVE_SUPPORT_H_
#define AETHERGRAPH_CLIENT_PYTHON_NATIVE_SUPPORT_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/graph/type_names.h"
#include "engine/memory/array.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/query.h"
#include "nanobind/nanobind.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/shared_ptr.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/unique_ptr.h"
#include "nanobind/stl/vector.h"

namespace aethergraph::python {

namespace nb = nanobind;

using Ids =
    nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// An array and the name of its element type, which NumPy lacks for bfloat16.
using TypedArray =
    std::pair<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>, std::string>;

using NameParts = std::vector<std::string>;

// The result refers to `parts`.
inline TypeName ToTypeName(const NameParts& parts) {
  return {parts.begin(), parts.end()};
}

// Raises the exception of aethergraph.errors that fits.
[[noreturn]] void Raise(const absl::Status& status);

inline void Unwrap(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

template <class T>
T Unwrap(absl::StatusOr<T> result) {
  Unwrap(result.status());
  return *std::move(result);
}

// Releases the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { Retake(); }

  // Runs Python's signal handlers, now and then. True once one has raised, as
  // Ctrl-C's does.
  bool Interrupted();
  bool raised() const { return raised_; }

 private:
  void Retake();

  PyThreadState* thread_ = PyEval_SaveThread();
  std::chrono::steady_clock::time_point last_ =
      std::chrono::steady_clock::now();
  bool raised_ = false;
};

// Makes Python's current span this thread's trace parent, if tracing is on.
void AdoptTraceParent();

// Returns the value of `work(cancelled)`, run without the GIL, or raises.
auto Run(const auto& work) {
  AdoptTraceParent();
  std::optional<WithoutGil> released(std::in_place);
  auto result =
      work(Cancelled([&gil = *released] { return gil.Interrupted(); }));
  const bool raised = released->raised();
  released.reset();
  if (raised) throw nb::python_error();
  return Unwrap(std::move(result));
}

// A copy, since another thread may change the array once the GIL is released.
inline std::vector<int64_t> Copy(const Ids& ids) {
  return {ids.data(), ids.data() + ids.size()};
}

// Refers to the array's memory.
Array Borrow(const TypedArray& array);

// A copy that owns its memory.
Array Own(const TypedArray& array);

nb::dlpack::dtype NumpyType(DType dtype);

// A TypedArray that shares the array's memory.
nb::tuple ToPython(const Array& array);

// (epoch, [(is_edge, type, name, is_attribute, TypedArray), ...])
nb::tuple ToPython(const Batch& batch);

// (node types, edge types, epoch, bytes)
nb::tuple ToPython(const Description& graph);

void BindSchemas(nb::module_& module);
void BindSources(nb::module_& module);
void BindConnections(nb::module_& module);
void BindTelemetry(nb::module_& module);
void BindGraphs(nb::module_& module);
void BindImports(nb::module_& module);
void BindWrites(nb::module_& module);
void BindEvents(nb::module_& module);
void BindRdma(nb::module_& module);
void BindLoaders(nb::module_& module);
void BindCaches(nb::module_& module);

}  // namespace aethergraph::python

#endif  // AETHERGRAPH_CLIENT_PYTHON_NATIVE_SUPPORT_H_
