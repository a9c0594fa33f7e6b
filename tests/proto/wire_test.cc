#include <string>
#include <variant>
#include <vector>

#include "engine/store/batch_coding.h"
#include "proto/versions.h"
#include "proto/wire_fields.h"
#include "proto/wire_queries.h"
#include "proto/wire_writes.h"
#include "tests/support/frames.h"
#include "tests/support/graphs.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

template <class Variant>
std::vector<Variant> EachAlternative() {
  return []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::vector<Variant>{Variant(std::in_place_index<kIndex>)...};
  }(std::make_index_sequence<std::variant_size_v<Variant>>());
}

// A member or a query that graph.proto lacks ends this test with its name.
TEST(WireTest, EveryQueryHasAMessageWithAllItsMembers) {
  const SamplingOptions all = {
      .time = TimeOptions(), .links = LinkOptions(), .walks = WalkOptions()};
  for (Query query : EachAlternative<Query>()) {
    if (auto* sample = std::get_if<SampleQuery>(&query)) sample->options = &all;
    v1::ReadRequest request = wire::Encode(query);
    wire::MutableReadOptions(request).set_lease(5);
    const wire::Message& message = *Must(wire::QueryIn(request));
    EXPECT_EQ(wire::ReadOptionsOf(message).lease(), 5);
    SamplingOptions options;
    EXPECT_EQ(Must(wire::DecodeQuery(message, options)).index(), query.index());
  }
  EXPECT_EQ(v1::ReadRequest::descriptor()->field_count(),
            std::variant_size_v<Query>);
}

TEST(WireTest, EveryOperationHasAMessageAndAFormInTheLog) {
  WriteBatch batch = {EachAlternative<Operation>()};
  EXPECT_EQ(v1::Operation::descriptor()->field_count(),
            batch.operations.size());
  batch = Must(wire::Decode(wire::Encode(batch)));
  const auto logged = Must(DecodeFrame(FrameOf({&batch}))).at(0).operations;
  ASSERT_EQ(logged.size(), batch.operations.size());
  for (size_t i = 0; i < logged.size(); ++i) EXPECT_EQ(logged[i].index(), i);
}

TEST(WireTest, OptionsKeepTheirReleasedForm) {
  const SamplingOptions options = {
      .fanouts = {{3, -1}, {}},
      .direction = Direction::kOut,
      .attributes = std::vector<std::string>(),
      .time = TimeOptions{.attribute = "t", .inclusive = false, .window = 0},
      .links = LinkOptions{.end_types = {{2, 1}}}};
  const v1::SampleRequest request =
      wire::Encode(SampleQuery{&options}).sample();
  ASSERT_EQ(request.fanouts_size(), 2);
  EXPECT_THAT(request.fanouts(0).hops(), ElementsAre(3, -1));
  EXPECT_EQ(request.direction(), v1::DIRECTION_OUT);
  EXPECT_TRUE(request.has_attributes() && request.time().exclusive() &&
              request.time().has_window());
  EXPECT_FALSE(request.has_weight_attribute());
  EXPECT_THAT(request.links().end_types(), ElementsAre(2, 1));

  SamplingOptions decoded;
  ASSERT_OK(wire::DecodeQuery(request, decoded));
  EXPECT_EQ(wire::Encode(SampleQuery{&decoded}).sample().SerializeAsString(),
            request.SerializeAsString());
}

TEST(WireTest, AnAbsentFieldMeansItsDocumentedDefault) {
  v1::SampleRequest request;
  request.mutable_links();
  request.mutable_time();
  SamplingOptions options;
  ASSERT_OK(wire::DecodeQuery(request, options));
  EXPECT_EQ(options.links.value_or(LinkOptions{.amount = 0}).amount, 1);
  EXPECT_TRUE(options.time.value_or(TimeOptions{.inclusive = false}).inclusive);
  EXPECT_FALSE(options.attributes);
  EXPECT_EQ(std::get<DegreesQuery>(
                Must(wire::DecodeQuery(v1::GetDegreesRequest(), options)))
                .direction,
            Direction::kIn);
  request.mutable_links()->add_end_types(1);
  EXPECT_THAT(wire::DecodeQuery(request, options),
              Fails(StatusCode::kInvalidArgument, "2 items, not 1"));
}

TEST(VersionsTest, FindsAnUnknownFieldAtAnyDepth) {
  v1::WriteRequest request = wire::Encode(
      WriteBatch{{AddNodes{0, 1}, DeleteEdges{0, Int64s({0}), Int64s({1})}}});
  EXPECT_OK(wire::CheckFieldsAreKnown(request));
  EXPECT_FALSE(wire::FirstReleaseWouldIgnorePartOf(request));
  v1::DeleteEdges& erase =
      *request.mutable_operations(1)->mutable_delete_edges();
  erase.GetReflection()->MutableUnknownFields(&erase)->AddVarint(99, 1);
  EXPECT_THAT(wire::Decode(request),
              Fails(StatusCode::kInvalidArgument, "DeleteEdges has field 99"));
  EXPECT_TRUE(wire::FirstReleaseWouldIgnorePartOf(request));
}

TEST(WireTest, PackedExternalIdsMustEndWithinTheirText) {
  v1::WriteRequest request;
  v1::External& ids =
      *request.add_operations()->mutable_add_external_nodes()->mutable_ids();
  ids.set_packed_text("annbob");
  for (const std::vector<int64_t>& ends :
       {std::vector<int64_t>{}, {3}, {7}, {-1, 6}, {4, 3, 6}}) {
    ids.mutable_packed_ends()->Assign(ends.begin(), ends.end());
    EXPECT_THAT(wire::Decode(request),
                Fails(StatusCode::kInvalidArgument, "must ascend"));
  }
  ids.mutable_packed_ends()->erase(ids.packed_ends().begin());
  EXPECT_EQ(
      std::get<AddExternalNodes>(Must(wire::Decode(request)).operations[0])
          .ids[1],
      "bob");
  ids.add_texts("cy");
  EXPECT_THAT(wire::Decode(request),
              Fails(StatusCode::kInvalidArgument, "more than one form"));
}

}  // namespace
}  // namespace aethergraph
