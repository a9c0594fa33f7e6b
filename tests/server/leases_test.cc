#include "server/leases.h"

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;

class LeasesTest : public testing::Test {
 protected:
  const TempDir temp_;
  const std::shared_ptr<Store> store_ = Must(Store::Open(temp_ / "graph"));
  prometheus::Gauge count_;
};

TEST_F(LeasesTest, FourClientsHoldAndRenewAllTheLeasesThatThereAre) {
  constexpr size_t kEach = Leases::kMaxLeases / 4;
  Leases leases(hours(1), {kEach, kEach}, count_);
  std::vector<std::vector<uint64_t>> ids(4);
  const auto in_each_client = [&](const auto& work) {
    std::vector<std::jthread> threads(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      threads[i] = std::jthread(work, std::to_string(i), std::ref(ids[i]));
    }
  };
  in_each_client([&](const std::string& client, std::vector<uint64_t>& own) {
    while (own.size() < kEach) {
      own.push_back(Must(leases.Grant(client, store_->Pin())).id());
    }
    EXPECT_THAT(leases.Grant(client, store_->Pin()),
                Fails(StatusCode::kResourceExhausted, "--client-pins"));
  });
  EXPECT_EQ(count_.Value(), Leases::kMaxLeases);
  EXPECT_THAT(leases.Grant("fifth", store_->Pin()),
              Fails(StatusCode::kResourceExhausted, "4096"));
  ASSERT_OK(store_->Write({{AddNodes{0, 1}}}));
  in_each_client([&](const std::string& client, std::vector<uint64_t>& own) {
    for (const uint64_t id : own) EXPECT_EQ(Must(leases.Use(id))->epoch(), 0);
    for (const uint64_t id : own) leases.Release(id);
    leases.Release(Must(leases.Grant(client, store_->Pin())).id());
  });
  EXPECT_EQ(count_.Value(), 0);
}

TEST_F(LeasesTest, ExpiryRacesWithUseReleaseAndWrites) {
  Leases leases(milliseconds(4), {1000, 1000}, count_);
  std::atomic<int> running = 3;
  std::vector<std::jthread> clients(running);
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      for (int round = 0; round < 100; ++round) {
        const uint64_t id = Must(leases.Grant("shared", store_->Pin())).id();
        const absl::StatusOr<PinnedSnapshot> used = leases.Use(id);
        std::this_thread::sleep_for(milliseconds(round % 8));
        if (round % 2 == 0) leases.Release(id);
        // A snapshot that is in use outlasts its lease. Each epoch adds a node.
        if (used.ok()) {
          EXPECT_EQ((*used)->schema().node_types[0].count, (*used)->epoch());
        } else {
          EXPECT_THAT(used, Fails(StatusCode::kFailedPrecondition, "expired"));
        }
      }
      --running;
    });
  }
  while (running > 0) ASSERT_OK(store_->Write({{AddNodes{0, 1}}}));
  while (count_.Value() != 0) std::this_thread::sleep_for(milliseconds(1));
}

TEST_F(LeasesTest, OnlyALeaseThatIsNotRenewedExpires) {
  Leases leases(std::chrono::seconds(2), {2, 2}, count_);
  const uint64_t renewed = Must(leases.Grant("a", store_->Pin())).id();
  const uint64_t abandoned = Must(leases.Grant("a", store_->Pin())).id();
  while (count_.Value() == 2) {
    ASSERT_OK(leases.Use(renewed));
    std::this_thread::sleep_for(milliseconds(5));
  }
  EXPECT_OK(leases.Use(renewed));
  EXPECT_THAT(leases.Use(abandoned),
              Fails(StatusCode::kFailedPrecondition, "expired"));
  EXPECT_OK(leases.Grant("a", store_->Pin()));  // Its share has come back.
}

}  // namespace
}  // namespace aethergraph
