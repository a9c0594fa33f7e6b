#include "proto/wire_queries.h"

#include <optional>
#include <variant>

#include "absl/functional/overload.h"
#include "engine/base/fields.h"
#include "engine/base/status.h"
#include "proto/wire.h"
#include "proto/wire_fields.h"

namespace aethergraph::wire {
namespace {

using google::protobuf::DownCastMessage;

// A SampleRequest mixes the options with the arrays of one batch, and keeps
// those that concern links inside `links`.
void Put(const SampleQuery& query, v1::SampleRequest& request) {
  PutFields(*query.options, request);
  Fill(request.mutable_seeds(), query.seeds);
  Fill(request.mutable_times(), query.times);
  request.set_random_seed(query.random_seed);
  if (!request.has_links()) return;
  v1::Links& links = *request.mutable_links();
  Fill(links.mutable_destinations(), query.destinations);
  Fill(links.mutable_source_candidates(), query.source_candidates);
  Fill(links.mutable_destination_candidates(), query.destination_candidates);
  links.set_barred_sources(query.barred_sources);
  links.set_barred_destinations(query.barred_destinations);
}

absl::Status Get(const v1::SampleRequest& request, SamplingOptions& options,
                 SampleQuery& query) {
  const v1::Links& links = request.links();
  query = {.options = &options,
           .seeds = View(request.seeds()),
           .random_seed = request.random_seed(),
           .destinations = View(links.destinations()),
           .times = View(request.times()),
           .source_candidates = View(links.source_candidates()),
           .destination_candidates = View(links.destination_candidates()),
           .barred_sources = links.barred_sources(),
           .barred_destinations = links.barred_destinations()};
  options = {};
  return GetFields(request, options);
}

// Returns the query whose field in ReadRequest has the type of `message`.
std::optional<Query> QueryOfType(const Message& message) {
  const auto& queries = *v1::ReadRequest::descriptor()->oneof_decl(0);
  for (int i = 0; i < queries.field_count(); ++i) {
    if (queries.field(i)->message_type() == message.GetDescriptor()) {
      return AlternativeNamed<Query>(queries.field(i)->name());
    }
  }
  return std::nullopt;
}

}  // namespace

v1::ReadRequest Encode(const Query& query) {
  v1::ReadRequest request;
  std::visit(absl::Overload{
                 [&](const SampleQuery& sample) {
                   Put(sample, *request.mutable_sample());
                 },
                 [&](const auto& other) {
                   FieldWriter(request, other.kName).Put(other);
                 },
             },
             query);
  return request;
}

absl::StatusOr<const Message*> QueryIn(const v1::ReadRequest& request) {
  const auto* const field = ChosenField(request);
  if (field == nullptr) return Invalid("the request holds no query");
  return &v1::ReadRequest::GetReflection()->GetMessage(request, field);
}

v1::ReadOptions& MutableReadOptions(v1::ReadRequest& request) {
  Message& query = FieldWriter(request, ChosenField(request)->name()).Inner();
  return DownCastMessage<v1::ReadOptions>(
      FieldWriter(query, "options").Inner());
}

const v1::ReadOptions& ReadOptionsOf(const Message& query) {
  return DownCastMessage<v1::ReadOptions>(query.GetReflection()->GetMessage(
      query, FieldNamed(*query.GetDescriptor(), "options")));
}

absl::StatusOr<Query> DecodeQuery(const Message& query,
                                  SamplingOptions& sampling) {
  std::optional<Query> decoded = QueryOfType(query);
  if (!decoded) return Invalid(query.GetTypeName(), " is not a query");
  AG_RETURN_IF_ERROR(
      std::visit(absl::Overload{
                     [&](SampleQuery& sample) {
                       return Get(DownCastMessage<v1::SampleRequest>(query),
                                  sampling, sample);
                     },
                     [&](auto& other) { return GetFields(query, other); },
                 },
                 *decoded));
  return *std::move(decoded);
}

}  // namespace aethergraph::wire
