#include "client/python/native/tables.h"

#include <exception>
#include <map>

#include "engine/base/status.h"
#include "engine/import/tables/spec.h"

namespace aethergraph::python {
namespace {

// `open` is a Python function that returns a capsule with an Arrow stream, and
// the number of rows.
OpenStream ToOpenStream(nb::handle open) {
  return [open = nb::borrow(open)](
             ArrowArrayStream* stream) -> absl::StatusOr<uint64_t> {
    const nb::gil_scoped_acquire gil;
    try {
      const auto [capsule, rows] =
          nb::cast<std::pair<nb::capsule, uint64_t>>(open());
      *stream = std::exchange(
          *static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream")),
          {});
      if (stream->release == nullptr) {
        return Invalid("the stream has been read");
      }
      return rows;
    } catch (const nb::python_error& error) {
      // The interrupt is raised again once the import has ended.
      if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
      return Invalid("cannot read: ", nb::repr(error.value()).c_str());
    } catch (const std::exception&) {
      return Invalid("__arrow_c_stream__ gave no stream");
    }
  };
}

// Converts what _tables.py makes of a description.
class SettingConverter {
 public:
  Setting Convert(nb::handle raw) {
    const nb::object value = raw[2];
    Setting setting = {Text(nb::object(raw[0])), Scalar(value),
                       nb::cast<uint64_t>(raw[1])};
    if (setting.Is<Setting::Map>() || setting.Is<Setting::List>()) {
      for (const nb::handle child : value) {
        setting.children.push_back(Convert(child));
      }
    }
    return setting;
  }

 private:
  static std::string Text(nb::handle bytes) {
    const auto text = nb::cast<nb::bytes>(bytes);
    return {text.c_str(), text.size()};
  }

  Setting::Value Scalar(nb::handle value) {
    if (nb::isinstance<nb::tuple>(value)) return Setting::Map();
    if (nb::isinstance<nb::list>(value)) return Setting::List();
    if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
    if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
    if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
    if (nb::isinstance<nb::bytes>(value)) return Text(value);
    Setting::Stream& stream = streams_[value.ptr()];
    if (!stream) stream = std::make_shared<OpenStream>(ToOpenStream(value));
    return stream;
  }

  std::map<PyObject*, Setting::Stream> streams_;
};

void SetTables(ImportOptions& options, nb::handle description,
               const std::optional<Path>& file) {
  options.tables = std::make_shared<GraphSpec>(Unwrap(ParseSpec(
      SettingConverter().Convert(description), file.value_or(Path()))));
}

}  // namespace

void BindTables(nb::module_& module) {
  module.def("set_tables", SetTables, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace aethergraph::python
