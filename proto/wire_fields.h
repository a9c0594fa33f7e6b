// Converts a struct that lists its members (see engine/base/fields.h) to and
// from a message, by matching each member with the field of the same name.
//
//   number, enum, string          the same; enums are numbered alike
//   std::optional                 a field that may be absent
//   span, vector, array, Array    a repeated field, or a message with only that
//   a struct with kFields         a message
//   NamedArray, External          the messages Rows and External
//
// A span or a string_view that was decoded refers to the message.

#ifndef AETHERGRAPH_PROTO_WIRE_FIELDS_H_
#define AETHERGRAPH_PROTO_WIRE_FIELDS_H_

#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/fields.h"
#include "engine/base/status.h"
#include "engine/store/write_batch.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace aethergraph::wire {

using google::protobuf::Message;

// Returns the field for a member, which the message must have. The one member
// without a namesake is the bool `inclusive`, which travels negated, as
// `exclusive`.
const google::protobuf::FieldDescriptor* FieldNamed(
    const google::protobuf::Descriptor& type, std::string_view name);

// Returns the field that is set in the request's one `oneof`, or null.
const google::protobuf::FieldDescriptor* ChosenField(const Message& request);

void PutFields(const HasFields auto& object, Message& message);
absl::Status GetFields(const Message& message, HasFields auto& object);

// Sets one field of a message or, if it is repeated, appends to it.
class FieldWriter {
 public:
  FieldWriter(Message& message, std::string_view name)
      : FieldWriter(message, FieldNamed(*message.GetDescriptor(), name)) {
    negated_ = field_->name() != name;
  }

  void Put(bool value) const;
  void Put(uint32_t value) const;
  void Put(uint64_t value) const;
  void Put(int64_t value) const;
  void Put(double value) const;
  void Put(std::string_view text) const;
  void Put(const std::string& text) const { Put(std::string_view(text)); }
  void Put(std::span<const int64_t> ids) const;
  void Put(const Array& ids) const { Put(ids.As<const int64_t>()); }
  void Put(const NamedArray& rows) const;
  void Put(const External& ids) const;
  void Put(const HasFields auto& object) const { PutFields(object, Inner()); }

  template <class T>
    requires std::is_enum_v<T>
  void Put(T value) const {
    PutEnum(std::to_underlying(value));
  }
  template <class T>
  void Put(const std::optional<T>& value) const {
    if (value) Put(*value);
  }
  void Put(const std::ranges::range auto& items) const {
    const FieldWriter list = List();
    for (const auto& item : items) list.Item().Put(item);
  }

  // Returns the field's message or, if it is repeated, a new one at its end.
  Message& Inner() const;

 private:
  FieldWriter(Message& message, const google::protobuf::FieldDescriptor* field,
              bool is_item = false)
      : message_(message), field_(field), is_item_(is_item) {}

  void PutEnum(int value) const;
  // Returns this field if it is a list, or else the list that its message
  // wraps.
  FieldWriter List() const;
  FieldWriter Item() const { return {message_, field_, true}; }

  Message& message_;
  const google::protobuf::FieldDescriptor* field_;
  bool is_item_;  // Whether it stands for the next item of a repeated field.
  bool negated_ = false;
};

// Reads one field of a message, or one item of a repeated field.
class FieldReader {
 public:
  // Asking a message for its type is slow, so the caller does that once for all
  // of its fields.
  FieldReader(const Message& message, const google::protobuf::Descriptor& type,
              const google::protobuf::Reflection& reflection,
              std::string_view name)
      : message_(message),
        reflection_(reflection),
        field_(FieldNamed(type, name)),
        negated_(field_->name() != name) {}

  // Whether the field can be absent, and is. Its member then keeps its default.
  bool absent() const;

  absl::Status Get(bool& value) const;
  absl::Status Get(uint32_t& value) const;
  absl::Status Get(uint64_t& value) const;
  absl::Status Get(int64_t& value) const;
  absl::Status Get(double& value) const;
  absl::Status Get(std::string_view& text) const;
  absl::Status Get(std::string& text) const;
  absl::Status Get(std::span<const int64_t>& ids) const;
  absl::Status Get(Array& ids) const;
  absl::Status Get(NamedArray& rows) const;
  absl::Status Get(External& ids) const;
  absl::Status Get(HasFields auto& object) const {
    return GetFields(Inner(), object);
  }

  template <class T>
    requires std::is_enum_v<T>
  absl::Status Get(T& value) const {
    AG_ASSIGN_OR_RETURN(const int number, GetEnum());
    value = static_cast<T>(number);
    return absl::OkStatus();
  }
  template <class T>
  absl::Status Get(std::optional<T>& value) const {
    if (field_->is_repeated() && size() == 0) return absl::OkStatus();
    return Get(value.emplace());
  }
  absl::Status Get(std::ranges::range auto& items) const {
    const FieldReader list = List();
    if constexpr (requires { items.resize(0); }) items.resize(list.size());
    if (std::ssize(items) != list.size()) {
      return Invalid(field_->name(), " must have ", items.size(),
                     " items, not ", list.size());
    }
    for (int i = 0; auto& item : items) {
      AG_RETURN_IF_ERROR(
          FieldReader(list.message_, list.field_, i++).Get(item));
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int kWholeField = -1;

  FieldReader(const Message& message,
              const google::protobuf::FieldDescriptor* field,
              int item = kWholeField)
      : message_(message),
        reflection_(*message.GetReflection()),
        field_(field),
        item_(item) {}

  absl::StatusOr<int> GetEnum() const;
  const Message& Inner() const;
  // Returns this field if it is a list, or else the list that its message
  // wraps.
  FieldReader List() const;
  int size() const;

  const Message& message_;
  const google::protobuf::Reflection& reflection_;
  const google::protobuf::FieldDescriptor* field_;
  int item_ = kWholeField;
  bool negated_ = false;
};

void PutFields(const HasFields auto& object, Message& message) {
  ForEachField(object, [&](std::string_view name, const auto& member) {
    FieldWriter(message, name).Put(member);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::Status GetFields(const Message& message, HasFields auto& object) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  return ForEachField(object, [&](std::string_view name, auto& member) {
    const FieldReader field(message, type, reflection, name);
    return field.absent() ? absl::OkStatus() : field.Get(member);
  });
}

}  // namespace aethergraph::wire

#endif  // AETHERGRAPH_PROTO_WIRE_FIELDS_H_
