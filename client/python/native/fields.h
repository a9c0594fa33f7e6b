// Fills a struct that lists its members (see engine/base/fields.h) from a dict
// with the same names. A member that the dict leaves out keeps its default.
//
//   bool, number, string          the same
//   enum                          a member of an enum.Enum with the same number
//   DType                         its name
//   std::optional                 the value or None
//   span of int64                 a flat int64 array
//   Array                         a TypedArray
//   External                      (a list of str or an int64 array, create)
//   vector, array, Shape          a sequence
//   a struct with kFields         a dict

#ifndef AETHERGRAPH_CLIENT_PYTHON_NATIVE_FIELDS_H_
#define AETHERGRAPH_CLIENT_PYTHON_NATIVE_FIELDS_H_

#include <forward_list>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "client/python/native/support.h"
#include "engine/base/fields.h"
#include "engine/base/status.h"
#include "engine/graph/external.h"

namespace aethergraph::python {

// What it fills must not outlive it. A span refers to a copy, since another
// thread may change the ids once the GIL is released. An Array refers to
// Python's memory, so whoever takes one must copy it before checking it.
class FieldFiller {
 public:
  void Fill(HasFields auto& object, const nb::dict& fields) {
    size_t used = 0;
    ForEachField(object, [&](const char* name, auto& member) {
      if (const nb::handle value = Find(fields, name)) {
        name_ = name;
        Get(value, member);
        ++used;
      }
      return absl::OkStatus();
    }).IgnoreError();
    if (used != fields.size()) RefuseUnknown(object.kFields, fields);
  }

  // Returns the query or the operation called `name`, with these fields.
  template <class Variant>
  Variant Make(std::string_view name, const nb::dict& fields) {
    std::optional<Variant> made = AlternativeNamed<Variant>(name);
    if (!made) Raise(Invalid("there is no query or write ", Quote(name)));
    std::visit(
        [&]<class Typed>(Typed& typed) {
          if constexpr (HasFields<Typed>) {
            Fill(typed, fields);
          } else {
            Raise(Invalid(Quote(name), " cannot be made from its fields"));
          }
        },
        *made);
    return *std::move(made);
  }

 private:
  template <class T>
  T Cast(nb::handle value) const {
    T result = {};
    if (!nb::try_cast(value, result)) RefuseValue(value);
    return result;
  }

  // Returns the value for `name`, or a null handle.
  static nb::handle Find(const nb::dict& fields, std::string_view name);
  static nb::object NumberOf(nb::handle enum_member);

  [[noreturn]] void RefuseValue(nb::handle value) const;
  [[noreturn]] static void RefuseUnknown(std::span<const char* const> known,
                                         const nb::dict& fields);

  void Get(nb::handle value, bool& member);
  void Get(nb::handle value, std::string& member);
  void Get(nb::handle value, std::string_view& member);
  void Get(nb::handle value, std::span<const int64_t>& member);
  void Get(nb::handle value, Array& member);
  void Get(nb::handle value, DType& member);
  void Get(nb::handle value, External& member);
  void Get(nb::handle value, HasFields auto& member) {
    if (!nb::isinstance<nb::dict>(value)) RefuseValue(value);
    Fill(member, nb::borrow<nb::dict>(value));
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  void Get(nb::handle value, T& member) {
    member = Cast<T>(value);
  }
  template <class T>
    requires std::is_enum_v<T>
  void Get(nb::handle value, T& member) {
    member = static_cast<T>(Cast<std::underlying_type_t<T>>(NumberOf(value)));
  }
  template <class T>
  void Get(nb::handle value, std::optional<T>& member) {
    member.reset();
    if (!value.is_none()) Get(value, member.emplace());
  }
  void Get(nb::handle value, std::ranges::range auto& member) {
    const size_t size = nb::len(value);
    if constexpr (requires { member.resize(0); }) member.resize(size);
    if (member.size() != size) RefuseValue(value);
    for (size_t i = 0; i < size; ++i) Get(nb::object(value[i]), member[i]);
  }

  const char* name_ = "";  // The field that is being read, for errors.
  std::forward_list<std::vector<int64_t>> ids_;
  std::forward_list<std::string> texts_;
  std::forward_list<TypedArray> arrays_;
};

}  // namespace aethergraph::python

#endif  // AETHERGRAPH_CLIENT_PYTHON_NATIVE_FIELDS_H_
