#include "server/ingest/datagram_ingest.h"

#include <cerrno>

#include "client/transport/event_sender.h"
#include "engine/os/system.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/graphs.h"
#include "xdp/socket_receiver.h"

namespace aethergraph {
namespace {

class DatagramIngestTest : public testing::Test {
 protected:
  DatagramIngestTest() {
    CHECK_OK(store_->Write({{AddNodes{0, 10}}}));
    std::vector<DatagramIngest::Queue> queues;
    for (const char* name : {"a", "b"}) {
      UdpSocket socket = Must(UdpSocket::Bind({"127.0.0.1"}));
      senders_.push_back(
          Must(EventSender::Connect(socket.endpoint.ToString())));
      queues.push_back(
          {Must(ReceiveFrom(std::move(socket), 1 << 20)), &metrics_, name});
    }
    ingest_ = std::make_unique<DatagramIngest>(*store_, DatagramKey(),
                                               std::move(queues));
  }

  static void SendEdges(EventSender& sender, size_t count) {
    const Array ones = Int64s(Ids(count, 1));
    CHECK_OK(
        sender.Send({Action::kInsertEdges, "", ones, ones, {{"time", ones}}}));
    CHECK_OK(sender.Flush());
  }

  double Dropped(const std::string& cause) const {
    for (const auto& family : registry_.Collect()) {
      for (const auto& metric : family.metric) {
        if (metric.label.front().value == cause) return metric.counter.value;
      }
    }
    return -1;
  }

  uint64_t edges() const { return store_->Pin()->schema().edge_types[0].count; }

  const TempDir temp_;
  FaultyFileSystem files_{temp_.path()};
  const std::shared_ptr<Store> store_ =
      Must(Store::Open(temp_ / "graph", {.files = &files_}));
  prometheus::Registry registry_;
  IngestMetrics metrics_{registry_, "udp"};
  std::vector<std::unique_ptr<EventSender>> senders_;
  std::unique_ptr<DatagramIngest> ingest_;
};

TEST_F(DatagramIngestTest, CommitsFromEveryQueueBesideOtherWriters) {
  for (uint64_t round = 1; round <= 20; ++round) {
    for (const auto& sender : senders_) SendEdges(*sender, 500);
    while (edges() < round * 1000) ASSERT_OK(store_->Write({{AddNodes{0, 1}}}));
  }
  ingest_.reset();
  EXPECT_EQ(edges(), 20'000);
  Cursors of_senders = store_->Pin()->cursors();
  ForgetLineage(of_senders);
  EXPECT_EQ(of_senders.size(), 2);
}

TEST_F(DatagramIngestTest, AStuckSyncFillsTheBufferAndTheRestIsCounted) {
  std::atomic<bool> stuck = true;
  files_.OnCall([&] {
    stuck.wait(true);
    return 0;
  });
  for (int round = 0; round < 10'000 && Dropped("overload") == 0; ++round) {
    SendEdges(*senders_[0], 1000);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  // The POSIX side cannot ask the kernel what it has dropped.
  const UdpSocket any = Must(UdpSocket::Bind({"127.0.0.1"}));
  EXPECT_EQ(Dropped("overload") > 0,
            os::DroppedDatagrams(any.descriptor).has_value());
  EXPECT_GT(metrics_.lag().Value(), 500);
  EXPECT_EQ(edges(), 0);
  stuck = false;
  stuck.notify_all();
  while (metrics_.lag().Value() != 0) std::this_thread::yield();
  ingest_.reset();
  EXPECT_GT(edges(), 40'000);
}

TEST_F(DatagramIngestTest, ATypeThatADeleteEmptiesTakesTimesInTheSameGroup) {
  const Array one = Int64s({1});
  ASSERT_OK(store_->Write({{InsertEdges{0, one, one}}}));
  // While one commit waits, the next two datagrams gather.
  std::atomic<bool> stuck = true;
  std::atomic<bool> waiting = false;
  files_.OnCall([&] {
    waiting = true;
    waiting.notify_all();
    stuck.wait(true);
    return 0;
  });
  EventSender& sender = *senders_[0];
  for (const Action action : {Action::kInsertEdges, Action::kDeleteEdges}) {
    ASSERT_OK(sender.Send({action, "", one, one}));
    ASSERT_OK(sender.Flush());
    waiting.wait(false);
  }
  SendEdges(sender, 2);
  while (metrics_.lag().Value() != 3) std::this_thread::yield();
  stuck = false;
  stuck.notify_all();
  ingest_.reset();
  EXPECT_EQ(edges(), 2);
}

TEST_F(DatagramIngestTest, AFullDiskDropsDatagramsAndLeavesReadsWorking) {
  files_.FailAfter(0, ENOSPC);
  for (int round = 1; round <= 2; ++round) {
    SendEdges(*senders_[0], 1);
    while (Dropped("store_failed") < round) std::this_thread::yield();
  }
  EXPECT_EQ(edges(), 0);
}

}  // namespace
}  // namespace aethergraph
