#include "proto/versions.h"

#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "engine/base/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"

namespace aethergraph::wire {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// Returns the message, or the first one inside it, that passes `test`, or null.
const Message* FindMessage(const Message& message,
                           absl::FunctionRef<bool(const Message&)> test) {
  if (test(message)) return &message;
  const Descriptor& type = *message.GetDescriptor();
  const Reflection& reflection = *message.GetReflection();
  const Message* found = nullptr;
  for (int i = 0; found == nullptr && i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    // The fields of a oneof are adjacent, and at most one of them is set.
    if (const auto* const oneof = field->real_containing_oneof()) {
      i += oneof->field_count() - 1;
      field = reflection.GetOneofFieldDescriptor(message, oneof);
      if (field == nullptr) continue;
    }
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
    if (field->is_repeated()) {
      const int size = reflection.FieldSize(message, field);
      for (int item = 0; found == nullptr && item < size; ++item) {
        found = FindMessage(reflection.GetRepeatedMessage(message, field, item),
                            test);
      }
    } else if (reflection.HasField(message, field)) {
      found = FindMessage(reflection.GetMessage(message, field), test);
    }
  }
  return found;
}

bool HasUnknownField(const Message& message) {
  return !message.GetReflection()->GetUnknownFields(message).empty();
}

// Returns the highest field number that the first release knew in this part of
// a request, or -1 if it lacked the message. This table never changes.
int LastFieldOfFirstRelease(const Descriptor& type) {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, int>>
      kLast({
          {"AddAttribute", 2},
          {"AddEdgeType", 4},
          {"AddNodeType", 2},
          {"AddNodes", 3},
          {"Attribute", 3},
          {"BackupRequest", 0},
          {"CheckpointRequest", 0},
          {"DeleteEdges", 3},
          {"Fanouts", 1},
          {"GetDegreesRequest", 4},
          {"GetExternalIdsRequest", 3},
          {"GetFeaturesRequest", 4},
          {"GetMetricsRequest", 0},
          {"GetNeighborsRequest", 4},
          {"GetNodesRequest", 4},
          {"GetPartitionsRequest", 2},
          {"GetRdmaTablesRequest", 0},
          {"GetSchemaRequest", 1},
          {"GetSharedMemoryRequest", 0},
          {"HasEdgesRequest", 4},
          {"InsertEdges", 4},
          {"Lease", 3},
          {"Links", 11},
          {"Names", 1},
          {"Operation", 7},
          {"PinRequest", 1},
          {"RdmaEndpoint", 8},
          {"ReadOptions", 2},
          {"Rows", 4},
          {"SampleRequest", 14},
          {"SharedMemoryState", 4},
          {"TimeOptions", 4},
          {"TypeId", 2},
          {"UpdateFeatures", 3},
          {"WriteRequest", 2},
      });
  const auto found = kLast->find(type.name());
  return found == kLast->end() ? -1 : found->second;
}

bool HasLaterField(const Message& message) {
  const Descriptor& type = *message.GetDescriptor();
  const Reflection& reflection = *message.GetReflection();
  const int last = LastFieldOfFirstRelease(type);
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* const field = type.field(i);
    if (field->number() <= last) continue;
    if (field->is_repeated() ? reflection.FieldSize(message, field) > 0
                             : reflection.HasField(message, field)) {
      return true;
    }
  }
  return HasUnknownField(message);
}

}  // namespace

absl::Status CheckFieldsAreKnown(const Message& request) {
  const Message* const part = FindMessage(request, HasUnknownField);
  if (part == nullptr) return absl::OkStatus();
  return Invalid(
      part->GetDescriptor()->name(), " has field ",
      part->GetReflection()->GetUnknownFields(*part).field(0).number(),
      ", which this daemon does not know: the daemon is older than "
      "the client, so upgrade it");
}

bool FirstReleaseWouldIgnorePartOf(const Message& request) {
  // A request that it lacked belongs to a call that it refuses.
  return LastFieldOfFirstRelease(*request.GetDescriptor()) >= 0 &&
         FindMessage(request, HasLaterField) != nullptr;
}

}  // namespace aethergraph::wire
