#include "client/python/native/fields.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/python/native/ragged.h"

namespace aethergraph::python {

nb::handle FieldFiller::Find(const nb::dict& fields, std::string_view name) {
  // There are few fields, so comparing their names is faster than making a
  // Python string to look up.
  for (const auto [key, value] : fields) {
    if (nb::cast<std::string_view>(key) == name) return value;
  }
  return {};
}

nb::object FieldFiller::NumberOf(nb::handle enum_member) {
  static const nb::handle name = PyUnicode_InternFromString("_value_");
  return enum_member.attr(name);
}

void FieldFiller::RefuseValue(nb::handle value) const {
  throw nb::type_error(
      absl::StrCat(name_, " cannot be ", Quote(nb::repr(value).c_str()))
          .c_str());
}

void FieldFiller::RefuseUnknown(std::span<const char* const> known,
                                const nb::dict& fields) {
  std::string unknown;
  for (const auto [key, value] : fields) {
    const std::string name = nb::str(key).c_str();
    if (!std::ranges::contains(known, name)) unknown = name;
  }
  throw nb::type_error(absl::StrCat("there is no field ", Quote(unknown),
                                    ", only ", absl::StrJoin(known, ", "))
                           .c_str());
}

void FieldFiller::Get(nb::handle value, bool& member) {
  const int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0) throw nb::python_error();
  member = truth != 0;
}

void FieldFiller::Get(nb::handle value, std::string& member) {
  member = Cast<std::string>(value);
}

void FieldFiller::Get(nb::handle value, std::string_view& member) {
  if (nb::isinstance<nb::bytes>(value)) {
    const auto bytes = nb::borrow<nb::bytes>(value);
    member = texts_.emplace_front(bytes.c_str(), bytes.size());
  } else {
    member = texts_.emplace_front(Cast<std::string>(value));
  }
}

void FieldFiller::Get(nb::handle value, std::span<const int64_t>& member) {
  member = ids_.emplace_front(Copy(Cast<Ids>(value)));
}

void FieldFiller::Get(nb::handle value, Array& member) {
  if (std::optional<Array> ragged = CopyIfRagged(value)) {
    member = *std::move(ragged);
    return;
  }
  member = Borrow(arrays_.emplace_front(Cast<TypedArray>(value)));
}

void FieldFiller::Get(nb::handle value, External& member) {
  const nb::object ids = value[0];
  const bool create = Cast<bool>(nb::object(value[1]));
  if (!nb::isinstance<nb::list>(ids)) {
    member = External::Numbers(Copy(Cast<Ids>(ids)), create);
    return;
  }
  std::vector<std::string_view> texts;
  texts.reserve(nb::len(ids));
  for (const nb::handle text : nb::borrow<nb::list>(ids)) {
    Py_ssize_t size = 0;
    const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
    if (bytes == nullptr) {
      PyErr_Clear();
      Raise(Invalid("the external id at position ", texts.size(),
                    " is not valid Unicode text"));
    }
    texts.emplace_back(bytes, size);
  }
  member = External::Texts(texts, create);
}

void FieldFiller::Get(nb::handle value, DType& member) {
  member = Unwrap(DTypeFromName(Cast<std::string>(value)));
}

}  // namespace aethergraph::python
