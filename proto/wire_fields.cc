#include "proto/wire_fields.h"

#include <algorithm>
#include <memory>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "proto/graph.pb.h"
#include "proto/wire.h"

namespace aethergraph::wire {

using google::protobuf::FieldDescriptor;
using google::protobuf::Reflection;

namespace {

// Reflection has one method for a whole field and another for an item.
template <class T>
void Write(Message& message, const FieldDescriptor* field, auto set, auto add,
           T value) {
  (message.GetReflection()->*(field->is_repeated() ? add : set))(&message,
                                                                 field, value);
}

absl::Status Read(const Message& message, const Reflection& reflection,
                  const FieldDescriptor* field, int item, auto get,
                  auto get_item, auto& value) {
  value = item < 0 ? (reflection.*get)(message, field)
                   : (reflection.*get_item)(message, field, item);
  return absl::OkStatus();
}

absl::StatusOr<Array> PackTexts(const v1::Rows& message) {
  return PackRows(DType::kText, message.texts().size(),
                  [&](uint64_t first, std::span<RowSpan> rows) {
                    for (RowSpan& row : rows) {
                      row = std::as_bytes(
                          std::span(message.texts(static_cast<int>(first++))));
                    }
                    return absl::OkStatus();
                  });
}

}  // namespace

const FieldDescriptor* FieldNamed(const google::protobuf::Descriptor& type,
                                  std::string_view name) {
  if (name == "inclusive") name = "exclusive";
  // A message has few fields, so this is faster than FindFieldByName's hashing.
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == name) return type.field(i);
  }
  LOG(FATAL) << type.name() << " in graph.proto lacks " << name;
}

const FieldDescriptor* ChosenField(const Message& request) {
  return request.GetReflection()->GetOneofFieldDescriptor(
      request, request.GetDescriptor()->oneof_decl(0));
}

void FieldWriter::Put(bool value) const {
  Write(message_, field_, &Reflection::SetBool, &Reflection::AddBool,
        value != negated_);
}

void FieldWriter::Put(uint32_t value) const {
  Write(message_, field_, &Reflection::SetUInt32, &Reflection::AddUInt32,
        value);
}

void FieldWriter::Put(uint64_t value) const {
  Write(message_, field_, &Reflection::SetUInt64, &Reflection::AddUInt64,
        value);
}

void FieldWriter::Put(int64_t value) const {
  Write(message_, field_, &Reflection::SetInt64, &Reflection::AddInt64, value);
}

void FieldWriter::Put(double value) const {
  Write(message_, field_, &Reflection::SetDouble, &Reflection::AddDouble,
        value);
}

void FieldWriter::PutEnum(int value) const {
  Write(message_, field_, &Reflection::SetEnumValue, &Reflection::AddEnumValue,
        value);
}

void FieldWriter::Put(std::string_view text) const {
  const Reflection& reflection = *message_.GetReflection();
  if (field_->is_repeated()) {
    reflection.AddString(&message_, field_, std::string(text));
  } else {
    reflection.SetString(&message_, field_, std::string(text));
  }
}

// Protobuf's replacements for these two methods reach one element at a time,
// through a virtual call, and cannot give a span.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"

void FieldWriter::Put(std::span<const int64_t> ids) const {
  Fill(message_.GetReflection()->MutableRepeatedField<int64_t>(&message_,
                                                               field_),
       ids);
}

absl::Status FieldReader::Get(std::span<const int64_t>& ids) const {
  ids = View(reflection_.GetRepeatedField<int64_t>(message_, field_));
  return absl::OkStatus();
}

#pragma clang diagnostic pop

void FieldWriter::Put(const NamedArray& rows) const {
  auto& message = google::protobuf::DownCastMessage<v1::Rows>(Inner());
  message.set_name(rows.name);
  message.set_dtype(static_cast<v1::DType>(rows.values.dtype));
  Fill(message.mutable_shape(), rows.values.shape);
  message.mutable_data()->assign(AsText(rows.values.data.bytes()));
}

void FieldWriter::Put(const External& ids) const {
  if (!ids) return;
  auto& message = google::protobuf::DownCastMessage<v1::External>(Inner());
  message.set_existing_only(!ids.create());
  Fill(message.mutable_numbers(), ids.numbers());
  if (!ids.is_text()) return;
  message.set_packed_text(ids.packed_text());
  Fill(message.mutable_packed_ends(), ids.packed_ends());
}

Message& FieldWriter::Inner() const {
  const Reflection& reflection = *message_.GetReflection();
  return field_->is_repeated() ? *reflection.AddMessage(&message_, field_)
                               : *reflection.MutableMessage(&message_, field_);
}

FieldWriter FieldWriter::List() const {
  if (field_->is_repeated() && !is_item_) return *this;
  Message& wrapper = Inner();
  return {wrapper, wrapper.GetDescriptor()->field(0)};
}

bool FieldReader::absent() const {
  return field_->has_presence() && !reflection_.HasField(message_, field_);
}

absl::Status FieldReader::Get(bool& value) const {
  absl::Status status =
      Read(message_, reflection_, field_, item_, &Reflection::GetBool,
           &Reflection::GetRepeatedBool, value);
  value = value != negated_;
  return status;
}

absl::Status FieldReader::Get(uint32_t& value) const {
  return Read(message_, reflection_, field_, item_, &Reflection::GetUInt32,
              &Reflection::GetRepeatedUInt32, value);
}

absl::Status FieldReader::Get(uint64_t& value) const {
  return Read(message_, reflection_, field_, item_, &Reflection::GetUInt64,
              &Reflection::GetRepeatedUInt64, value);
}

absl::Status FieldReader::Get(int64_t& value) const {
  return Read(message_, reflection_, field_, item_, &Reflection::GetInt64,
              &Reflection::GetRepeatedInt64, value);
}

absl::Status FieldReader::Get(double& value) const {
  return Read(message_, reflection_, field_, item_, &Reflection::GetDouble,
              &Reflection::GetRepeatedDouble, value);
}

absl::StatusOr<int> FieldReader::GetEnum() const {
  int number = 0;
  AG_RETURN_IF_ERROR(Read(message_, reflection_, field_, item_,
                          &Reflection::GetEnumValue,
                          &Reflection::GetRepeatedEnumValue, number));
  if (field_->enum_type()->FindValueByNumber(number) != nullptr) return number;
  return Invalid("unknown ", field_->name(), " ", number,
                 ": this daemon may be older than the client");
}

absl::Status FieldReader::Get(std::string_view& text) const {
  const Reflection& reflection = *message_.GetReflection();
  // Only a Cord would be copied to the scratch string.
  CHECK(field_->cpp_string_type() != FieldDescriptor::CppStringType::kCord);
  std::string scratch;
  text = item_ == kWholeField
             ? reflection.GetStringReference(message_, field_, &scratch)
             : reflection.GetRepeatedStringReference(message_, field_, item_,
                                                     &scratch);
  return absl::OkStatus();
}

absl::Status FieldReader::Get(std::string& text) const {
  std::string_view view;
  AG_RETURN_IF_ERROR(Get(view));
  text = view;
  return absl::OkStatus();
}

absl::Status FieldReader::Get(Array& ids) const {
  std::span<const int64_t> view;
  AG_RETURN_IF_ERROR(Get(view));
  ids.dtype = DType::kInt64;
  ids.shape.assign(1, view.size());
  if (view.size_bytes() > kLargestHeapBlock) {
    AG_ASSIGN_OR_RETURN(ids.data, CopyOf(std::as_bytes(view)));
    return absl::OkStatus();
  }
  // Ids need not start on a cache line, which makes this one cheap allocation.
  auto copy = std::make_shared_for_overwrite<int64_t[]>(view.size());
  const std::span<int64_t> values(copy.get(), view.size());
  std::ranges::copy(view, values.begin());
  ids.data = Buffer(std::move(copy), std::as_writable_bytes(values));
  return absl::OkStatus();
}

absl::Status FieldReader::Get(NamedArray& rows) const {
  const auto& message = google::protobuf::DownCastMessage<v1::Rows>(Inner());
  rows.name = message.name();
  if (!message.texts().empty()) {
    if (!message.shape().empty() || !message.data().empty()) {
      return Invalid("attribute ", Quote(rows.name),
                     " has both texts and data");
    }
    AG_ASSIGN_OR_RETURN(rows.values, PackTexts(message));
    return absl::OkStatus();
  }
  rows.values.shape.assign(message.shape().begin(), message.shape().end());
  AG_ASSIGN_OR_RETURN(rows.values.dtype, DecodeDType(message.dtype()));
  AG_ASSIGN_OR_RETURN(rows.values.data,
                      CopyOf(std::as_bytes(std::span(message.data()))));
  return absl::OkStatus();
}

absl::Status FieldReader::Get(External& ids) const {
  const auto& message =
      google::protobuf::DownCastMessage<v1::External>(Inner());
  const bool create = !message.existing_only();
  const bool packed =
      !message.packed_ends().empty() || !message.packed_text().empty();
  if (int{packed} + int{!message.texts().empty()} +
          int{!message.numbers().empty()} >
      1) {
    return Invalid(field_->name(), " has its ids in more than one form");
  }
  if (packed) {
    AG_ASSIGN_OR_RETURN(ids,
                        External::Packed(message.packed_text(),
                                         View(message.packed_ends()), create));
    return absl::OkStatus();
  }
  if (message.texts().empty()) {
    ids = External::Numbers(View(message.numbers()), create);
    return absl::OkStatus();
  }
  ids = External::Texts(std::vector<std::string_view>(message.texts().begin(),
                                                      message.texts().end()),
                        create);
  return absl::OkStatus();
}

const Message& FieldReader::Inner() const {
  const Reflection& reflection = *message_.GetReflection();
  return item_ == kWholeField
             ? reflection.GetMessage(message_, field_)
             : reflection.GetRepeatedMessage(message_, field_, item_);
}

FieldReader FieldReader::List() const {
  if (field_->is_repeated() && item_ == kWholeField) return *this;
  const Message& wrapper = Inner();
  return {wrapper, wrapper.GetDescriptor()->field(0)};
}

int FieldReader::size() const {
  return message_.GetReflection()->FieldSize(message_, field_);
}

}  // namespace aethergraph::wire
