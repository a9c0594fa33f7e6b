#include "client/python/native/dlpack.h"

#include <memory>
#include <tuple>
#include <vector>

#include "dlpack/dlpack.h"

namespace aethergraph::python {
namespace {

// Owns a DLPack tensor and all that it points to, until its deleter is called.
template <class Managed>
struct Export {
  static constexpr const char* kName = std::is_same_v<Managed, DLManagedTensor>
                                           ? "dltensor"
                                           : "dltensor_versioned";

  // The capsule's destructor. A consumer that takes the tensor renames the
  // capsule, and must then call the deleter itself.
  static void Drop(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kName) == 0) return;
    auto* const unused =
        static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName));
    unused->deleter(unused);
  }

  static nb::object Of(const GatheredRows& rows) {
    const Array& array = rows.array;
    auto self = std::make_unique<Export>(array.data);
    if constexpr (requires { self->managed.version; }) {
      self->managed.version = {1, 0};
    }
    self->shape.assign(array.shape.begin(), array.shape.end());
    self->strides.assign(array.shape.size(), 1);
    for (size_t axis = array.shape.size() - 1; axis > 0; --axis) {
      self->strides[axis - 1] = self->strides[axis] * self->shape[axis];
    }
    const nb::dlpack::dtype type = NumpyType(array.dtype);
    const bool on_host = rows.gpu == GatheredRows::kHost;
    self->managed.dl_tensor = {
        .data = array.data.data(),
        .device = {on_host ? kDLCPU : kDLCUDA, on_host ? 0 : rows.gpu},
        .ndim = static_cast<int32_t>(array.shape.size()),
        .dtype = {array.dtype == DType::kBFloat16 ? uint8_t{kDLBfloat}
                                                  : type.code,
                  type.bits, 1},
        .shape = self->shape.data(),
        .strides = self->strides.data()};
    self->managed.manager_ctx = self.get();
    self->managed.deleter = [](Managed* done) {
      delete static_cast<Export*>(done->manager_ctx);
    };
    PyObject* const capsule = PyCapsule_New(&self->managed, kName, Drop);
    if (capsule == nullptr) throw nb::python_error();
    std::ignore = self.release();
    return nb::steal(capsule);
  }

  Buffer share;  // Keeps the rows alive.
  Managed managed = {.dl_tensor = {.device = {kDLCPU, 0}}};
  std::vector<int64_t> shape = {};
  std::vector<int64_t> strides = {};
};

}  // namespace

nb::object ToCapsule(const GatheredRows& rows, bool versioned) {
  return versioned ? Export<DLManagedTensorVersioned>::Of(rows)
                   : Export<DLManagedTensor>::Of(rows);
}

}  // namespace aethergraph::python
