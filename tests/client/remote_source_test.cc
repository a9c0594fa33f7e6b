#include "client/transport/remote_source.h"

#include <memory>
#include <string>
#include <thread>

#include "client/loader/loader.h"
#include "client/transport/local_source.h"
#include "client/transport/reply_assembler.h"
#include "server/server.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

class RemoteSourceTest : public testing::TestWithParam<Transport> {
 protected:
  std::string Expected(const Query& query) {
    return BytesOf(Must(local_->Read(query, NeverCancelled)));
  }
  std::string Fetched(const Query& query) {
    return BytesOf(Must(remote_->Read(query, NeverCancelled)));
  }

  const std::shared_ptr<Store> store_ =
      std::make_shared<Store>(StoredGraph{RandomGraph(5000, 50'000, 300)});
  const std::shared_ptr<Source> local_ = Must(LocalSource(store_));
  std::unique_ptr<Server> server_ = Must(
      Server::Start(store_, {.listen = "127.0.0.1:0", .pool_bytes = 32 << 20}));
  const std::shared_ptr<RemoteSource> remote_ =
      Must(RemoteSource::Connect(server_->address(), {GetParam()}));
  const SamplingOptions options_ = {{{10, 10, 10}}};
  const Ids ids_ = {5, 4999, 5, 77, 1000, 2000};
};

TEST_P(RemoteSourceTest, AnswersEveryQueryAsTheEmbeddedGraphDoes) {
  EXPECT_EQ(remote_->transport(), GetParam());
  EXPECT_EQ(Must(remote_->Describe(NeverCancelled)).schema,
            store_->Pin()->schema());
  for (const Query& query : std::vector<Query>{
           SampleQuery{&options_, ids_, 3}, SampleQuery{&options_, {}, 3},
           NeighborsQuery{0, Direction::kIn, 5},
           DegreesQuery{0, Direction::kOut, ids_}, HasEdgesQuery{0, ids_, ids_},
           FeaturesQuery{kNodes, "x", ids_}}) {
    EXPECT_TRUE(Fetched(query) == Expected(query)) << query.index();
  }
  const Ids bad = {5000};
  for (const Query& query : std::vector<Query>{
           SampleQuery{&options_, bad, 3}, NeighborsQuery{1, Direction::kIn, 5},
           DegreesQuery{0, Direction::kOut, bad}, HasEdgesQuery{0, ids_, {}},
           FeaturesQuery{kNodes, "y", ids_},
           FeaturesQuery{{Kind::kNode, 9}, "x", ids_}}) {
    const absl::Status expected = local_->Read(query, NeverCancelled).status();
    EXPECT_FALSE(expected.ok());
    EXPECT_EQ(remote_->Read(query, NeverCancelled).status(), expected);
  }
}

TEST_P(RemoteSourceTest, PrefetchesAnyQuery) {
  const auto query =
      std::make_shared<const Query>(DegreesQuery{0, Direction::kOut, ids_});
  const auto pass = [&](std::shared_ptr<Source> source) {
    const Loader loader = Must(Loader::CreateForQuery(
        std::move(source), {query, {"nodes"}}, {.batch_size = 4}));
    const auto batches = loader.Start(1, 0);
    std::string bytes;
    while (const auto batch = Must(batches->Next())) bytes += BytesOf(*batch);
    return bytes;
  };
  EXPECT_FALSE(pass(local_).empty());
  EXPECT_TRUE(pass(remote_) == pass(local_));
}

TEST_P(RemoteSourceTest, KeptBatchesStayIntactAmidOtherCallsAndPastThePool) {
  std::vector<std::jthread> threads;
  for (const uint64_t first : {0, 100, 200}) {
    threads.emplace_back([&, first] {
      std::vector<Batch> kept;
      for (uint64_t i = 0; i < 8; ++i) {
        kept.push_back(Must(remote_->Read(
            SampleQuery{&options_, ids_, first + i}, NeverCancelled)));
        remote_
            ->Read(SampleQuery{&options_, ids_, i},
                   [&, polls = 0U]() mutable { return ++polls > i % 3; })
            .IgnoreError();
      }
      for (uint64_t i = 0; i < kept.size(); ++i) {
        EXPECT_TRUE(BytesOf(kept[i]) ==
                    Expected(SampleQuery{&options_, ids_, first + i}));
      }
    });
  }
}

TEST_P(RemoteSourceTest, CarriesOnAfterARestart) {
  const SampleQuery query = {&options_, ids_, 3};
  const Batch before = Must(remote_->Read(query, NeverCancelled));
  const std::string address = server_->address();
  server_.reset();
  EXPECT_THAT(remote_->Read(query, NeverCancelled),
              Fails(StatusCode::kUnavailable, address));
  server_ = Must(Server::Start(store_, {.listen = address}));
  for (int i = 0; i < 500 && !remote_->Describe(NeverCancelled).ok(); ++i) {
    std::this_thread::sleep_for(kCancelPollInterval);
  }
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Fetched(query) == BytesOf(before));
  EXPECT_EQ(remote_->transport(), GetParam());
}

INSTANTIATE_TEST_SUITE_P(All, RemoteSourceTest,
                         testing::Values(Transport::kSharedMemory,
                                         Transport::kTcp));

TEST(ReplyAssemblerTest, RefusesAReplyThatDisagreesWithItsHeader) {
  const auto pool = Must(BlockPool::Create(1 << 20));
  v1::Reply reply;
  EXPECT_THAT(ReplyAssembler(*pool, nullptr).Add(reply),
              Fails(StatusCode::kDataLoss, "header"));
  reply.mutable_header()->add_arrays()->add_shape(2);
  reply.set_chunk("123456789");
  EXPECT_THAT(ReplyAssembler(*pool, nullptr).Add(reply),
              Fails(StatusCode::kDataLoss, "longer"));
  reply.set_chunk("1234567");
  ReplyAssembler assembler(*pool, nullptr);
  ASSERT_OK(assembler.Add(reply));
  EXPECT_THAT(std::move(assembler).Finish(),
              Fails(StatusCode::kDataLoss, "early"));
  reply.mutable_header()->mutable_arrays(0)->set_shared_offset(0);
  EXPECT_THAT(ReplyAssembler(*pool, nullptr).Add(reply),
              Fails(StatusCode::kDataLoss, "not offered"));
}

}  // namespace
}  // namespace aethergraph
