#include "client/python/native/support.h"

#include <array>
#include <memory>
#include <thread>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"

namespace aethergraph::python {
namespace {

nb::tuple TypeToPython(const Schema& schema, TypeId id) {
  constexpr std::array kExternalIds = {"", "int64", "uint64", "string"};
  const TypeInfo& type = schema[id];
  nb::list attributes;
  for (const AttributeInfo& attribute : type.attributes) {
    attributes.append(nb::make_tuple(
        attribute.name, NameOf(attribute.dtype),
        std::vector(attribute.row_shape.begin(), attribute.row_shape.end())));
  }
  const std::optional<uint32_t> mirror =
      id.kind == Kind::kEdge ? schema.edge_types[id.index].mirror
                             : std::nullopt;
  return nb::make_tuple(type.name, type.count, schema.PublicIdBound(id),
                        attributes,
                        kExternalIds[std::to_underlying(type.external_ids)],
                        type.deleted, mirror);
}

}  // namespace

void Raise(const absl::Status& status) {
  const nb::bytes message(status.message().data(), status.message().size());
  const nb::object error =
      nb::module_::import_("aethergraph.errors")
          .attr("from_status")(absl::StatusCodeToString(status.code()),
                               message);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void WithoutGil::Retake() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // Python is exiting, and ends its daemon threads with pthread_exit, which
    // would abort the process on unwinding our destructors.
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

bool WithoutGil::Interrupted() {
  const auto now = std::chrono::steady_clock::now();
  if (!raised_ && now - last_ >= kCancelPollInterval) {
    last_ = now;
    Retake();
    raised_ = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
  }
  return raised_;
}

Array Borrow(const TypedArray& array) {
  const auto& [values, dtype] = array;
  Array borrowed = {
      Unwrap(DTypeFromName(dtype)),
      Shape(values.shape_ptr(), values.shape_ptr() + values.ndim()),
      Buffer::Borrow(std::span(static_cast<const std::byte*>(values.data()),
                               values.nbytes()))};
  // Python gives the bytes of q8 rows, as it got them from ToPython.
  if (borrowed.dtype == DType::kQ8) borrowed.shape.back() -= kQ8TrailerBytes;
  return borrowed;
}

Array Own(const TypedArray& array) {
  Array copy = Borrow(array);
  copy.data = Run([&](Cancelled) { return CopyOf(copy.data.bytes()); });
  return copy;
}

nb::dlpack::dtype NumpyType(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;  // Also for the bits of bfloat16 and q8.
  if (NameOf(dtype).starts_with("float")) code = Code::Float;
  if (NameOf(dtype).starts_with("int")) code = Code::Int;
  if (dtype == DType::kBool) code = Code::Bool;
  return {std::to_underlying(code), static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

nb::tuple ToPython(const Array& array) {
  if (IsRagged(array.dtype)) {
    const std::span<int64_t> bounds = OffsetsOf(array);
    const Array offsets = {DType::kInt64,
                           {bounds.size()},
                           array.data.Slice(0, bounds.size_bytes())};
    const nb::object values_alone = ToPython(ValuesOf(array))[0];
    const nb::object offsets_alone = ToPython(offsets)[0];
    return nb::make_tuple(nb::make_tuple(values_alone, offsets_alone),
                          NameOf(array.dtype));
  }
  auto share = std::make_unique<Buffer>(array.data);
  const nb::capsule owner(
      share.get(), [](void* p) noexcept { delete static_cast<Buffer*>(p); });
  // NumPy wants an address even for no elements.
  void* const data =
      array.data.empty() ? static_cast<void*>(share.get()) : array.data.data();
  std::ignore = share.release();
  // Python sees a matrix of q8 as its bytes, whose rows are longer.
  absl::InlinedVector<size_t, 4> shape(array.shape.begin(), array.shape.end());
  if (array.dtype == DType::kQ8) shape.back() += kQ8TrailerBytes;
  nb::ndarray<nb::numpy> values(data, shape.size(), shape.data(), owner,
                                nullptr, NumpyType(array.dtype));
  return nb::make_tuple(values.cast(), NameOf(array.dtype));
}

nb::tuple ToPython(const Batch& batch) {
  nb::list fields;
  for (const Field& field : batch.fields) {
    fields.append(nb::make_tuple(field.type.kind == Kind::kEdge,
                                 field.type.index, field.name,
                                 field.is_attribute, ToPython(field.array)));
  }
  return nb::make_tuple(batch.epoch, fields);
}

nb::tuple ToPython(const Description& graph) {
  nb::list nodes;
  nb::list edges;
  for (const TypeId type : graph.schema.types()) {
    const nb::tuple described = TypeToPython(graph.schema, type);
    if (type.kind == Kind::kNode) {
      nodes.append(described);
    } else {
      const EdgeTypeInfo& ends = graph.schema.edge_types[type.index];
      edges.append(nb::make_tuple(described, ends.src, ends.dst));
    }
  }
  return nb::make_tuple(nodes, edges, graph.epoch, graph.bytes);
}

}  // namespace aethergraph::python
