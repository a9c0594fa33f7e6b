// Transactions, and the conversion of numbers.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "client/python/native/fields.h"
#include "client/python/native/ragged.h"
#include "client/python/native/support.h"
#include "client/transaction.h"
#include "engine/memory/numbers.h"
#include "engine/store/resolve.h"

namespace aethergraph::python {
namespace {

using FindInSchema = absl::FunctionRef<absl::StatusOr<TypeId>(const Schema&)>;

TypeId Find(Transaction& transaction, FindInSchema find) {
  return Run(
      [&](Cancelled cancelled) { return transaction.Find(find, cancelled); });
}

uint32_t FindTypeIn(Transaction& transaction, Kind kind,
                    const NameParts& name) {
  return Find(transaction,
              [&](const Schema& schema) {
                return FindType(schema, kind, ToTypeName(name));
              })
      .index;
}

// Returns the fields of a TypeId.
template <auto kFind>
nb::dict FindOwnerIn(Transaction& transaction, std::string_view attribute,
                     std::optional<Kind> kind, const NameParts& name) {
  const TypeId type = Find(transaction, [&](const Schema& schema) {
    return kFind(schema, attribute, kind, ToTypeName(name));
  });
  nb::dict fields;
  fields["kind"] = type.kind;
  fields["index"] = type.index;
  return fields;
}

void Add(Transaction& transaction, std::string_view name,
         const nb::kwargs& fields) {
  FieldFiller filler;
  const auto operation = filler.Make<Operation>(name, fields);
  Run([&](Cancelled cancelled) {
    return transaction.Add(operation, cancelled);
  });
}

nb::tuple Commit(Transaction& transaction) {
  const WriteResult result =
      Run([&](Cancelled cancelled) { return transaction.Commit(cancelled); });
  return nb::make_tuple(result.epoch, result.first_nodes);
}

nb::tuple Convert(nb::handle values, std::string_view dtype) {
  const DType target = Unwrap(DTypeFromName(dtype));
  const std::optional<Array> ragged = CopyIfRagged(values);
  const auto dense = ragged ? TypedArray() : nb::cast<TypedArray>(values);
  const Array borrowed = ragged ? *ragged : Borrow(dense);
  // The result would refer to the input without keeping it alive.
  if (borrowed.dtype == target) Raise(Invalid("there is nothing to convert"));
  return ToPython(
      Run([&](Cancelled) { return ConvertNumbers(borrowed, target); }));
}

std::string_view AutomaticDType(std::string_view name) {
  const std::optional<AttributeInfo> attribute = AutomaticAttribute(name);
  if (!attribute) Raise(Invalid(Quote(name), " is not an automatic attribute"));
  return NameOf(attribute->dtype);
}

}  // namespace

void BindWrites(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<Transaction>(module, "Transaction")
      .def(nb::init<std::shared_ptr<Source>, std::string>())
      .def("has_schema", &Transaction::has_schema)
      .def("find_type", FindTypeIn)
      .def("find_owner", FindOwnerIn<FindOwner>, "attribute"_a, "kind"_a.none(),
           "name"_a)
      .def("find_updated_type", FindOwnerIn<FindUpdatedType>, "attribute"_a,
           "kind"_a.none(), "name"_a)
      .def("add", Add)
      .def("reserve_nodes",
           [](Transaction& transaction, uint32_t type, uint64_t count) {
             return Run([&](Cancelled cancelled) {
               return transaction.ReserveNodes(type, count, cancelled);
             });
           })
      .def("commit", Commit);
  module.def("convert_numbers", Convert);
  module.def("automatic_dtype", AutomaticDType);
}

}  // namespace aethergraph::python
