#include "client/python/native/ragged.h"

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/ragged.h"

namespace aethergraph::python {
namespace {

using Values = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using RaggedArray = std::pair<std::pair<Values, Ids>, std::string>;

[[noreturn]] void RefuseItem(size_t row, std::string_view wanted,
                             nb::handle found) {
  Raise(Invalid("row ", row, " needs ", wanted, ", not ",
                Quote(nb::repr(found).c_str())));
}

void AppendText(nb::handle text, size_t row, std::string& out) {
  if (!nb::isinstance<nb::str>(text)) RefuseItem(row, "text", text);
  // PyUnicode_AsUTF8AndSize would leave a copy in each of the user's strings.
  const nb::object utf8 = nb::steal(PyUnicode_AsUTF8String(text.ptr()));
  if (!utf8.is_valid()) {
    PyErr_Clear();
    Raise(Invalid("row ", row, " is not valid Unicode text"));
  }
  const auto bytes = nb::borrow<nb::bytes>(utf8);
  out.append(bytes.c_str(), bytes.size());
}

// Each row is a str or, if `nested`, a sequence of them.
nb::tuple PackTexts(const nb::list& rows, bool nested) {
  std::string values;
  std::vector<int64_t> offsets = {0};
  for (const nb::handle row : rows) {
    const size_t position = offsets.size() - 1;
    if (!nested) {
      AppendText(row, position, values);
    } else if (nb::isinstance<nb::str>(row) || !PySequence_Check(row.ptr())) {
      RefuseItem(position, "a list of text", row);
    } else {
      for (const nb::handle item : row) {
        AppendText(item, position, values);
        values.push_back(kItemEnd);
      }
    }
    offsets.push_back(std::ssize(values));
  }
  return ToPython(
      Unwrap(MakeRagged(nested ? DType::kTextList : DType::kText, offsets,
                        std::as_bytes(std::span(values)))));
}

nb::object ToText(std::string_view utf8, size_t row) {
  const auto size = static_cast<Py_ssize_t>(utf8.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it has the size.
  nb::object text = nb::steal(PyUnicode_DecodeUTF8(utf8.data(), size, nullptr));
  if (text.is_valid()) return text;
  if (PyErr_ExceptionMatches(PyExc_UnicodeDecodeError) == 0) {
    throw nb::python_error();
  }
  PyErr_Clear();
  Raise(Corrupt("the text of row ", row, " is not valid UTF-8"));
}

nb::list ToTexts(std::string_view items, size_t row) {
  nb::list texts;
  while (!items.empty()) {
    const size_t end = items.find(kItemEnd);
    if (end == std::string_view::npos) {
      Raise(Corrupt("the last item of row ", row, " has no end"));
    }
    texts.append(ToText(items.substr(0, end), row));
    items.remove_prefix(end + 1);
  }
  return texts;
}

// The reverse of PackTexts.
nb::list UnpackTexts(const Values& values, const Ids& offsets, bool nested) {
  const std::string_view all(static_cast<const char*>(values.data()),
                             values.nbytes());
  nb::list rows;
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    const auto begin = static_cast<uint64_t>(offsets.data()[row]);
    const auto end = static_cast<uint64_t>(offsets.data()[row + 1]);
    if (begin > end || end > all.size()) {
      Raise(Invalid("the offsets of row ", row, " lie outside the values"));
    }
    const std::string_view bytes = all.substr(begin, end - begin);
    if (nested) {
      rows.append(ToTexts(bytes, row));
    } else {
      rows.append(ToText(bytes, row));
    }
  }
  return rows;
}

}  // namespace

std::optional<Array> CopyIfRagged(nb::handle rows) {
  if (!nb::isinstance<nb::tuple>(rows) || nb::len(rows) != 2 ||
      !nb::isinstance<nb::tuple>(nb::object(rows[0]))) {
    return std::nullopt;
  }
  const auto given = nb::cast<RaggedArray>(rows);
  const DType dtype = Unwrap(DTypeFromName(given.second));
  if (!IsRagged(dtype)) Raise(Invalid(NameOf(dtype), " has no offsets"));
  const auto& [values, offsets] = given.first;
  return Run([&](Cancelled) {
    return MakeRagged(
        dtype, {offsets.data(), offsets.size()},
        {static_cast<const std::byte*>(values.data()), values.nbytes()});
  });
}

void BindRagged(nb::module_& module) {
  module.def("pack_texts", PackTexts);
  module.def("unpack_texts", UnpackTexts);
}

}  // namespace aethergraph::python
