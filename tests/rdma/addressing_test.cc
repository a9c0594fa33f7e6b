// Soft-RoCE has one kind of address, so the others are checked here.

#include <arpa/inet.h>

#include "rdma/verbs_queue_pair.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

ibv_gid_entry Gid(const char* address, ibv_gid_type type) {
  ibv_gid_entry entry = {.gid_type = type};
  CHECK_EQ(inet_pton(AF_INET6, address, entry.gid.raw), 1);
  return entry;
}

v1::RdmaEndpoint InfiniBand(const char* gid, uint32_t lid) {
  v1::RdmaEndpoint end;
  const ibv_gid_entry entry = Gid(gid, IBV_GID_TYPE_IB);
  end.set_gid(entry.gid.raw, sizeof(ibv_gid));
  end.set_lid(lid);
  end.set_mtu(4096);
  end.set_reads_at_once(16);
  return end;
}

TEST(AddressingTest, PrefersAGidThatIsRouted) {
  const std::vector preferences = {
      GidPreference(Gid("::ffff:192.0.2.1", IBV_GID_TYPE_ROCE_V1)),
      GidPreference(Gid("fe80::1", IBV_GID_TYPE_ROCE_V2)),
      GidPreference(Gid("2001:db8::1", IBV_GID_TYPE_ROCE_V2)),
      GidPreference(Gid("::ffff:192.0.2.1", IBV_GID_TYPE_ROCE_V2))};
  EXPECT_EQ(std::ranges::adjacent_find(preferences, std::greater_equal()),
            preferences.end());
}

TEST(AddressingTest, InfiniBandGoesByLidUnlessItNeedsTheGid) {
  const v1::RdmaEndpoint own = InfiniBand("fe80::1", 3);
  v1::RdmaEndpoint peer = InfiniBand("fe80::2", 9);
  const ibv_ah_attr local = Must(Route(own, 2, 0, peer));
  EXPECT_THAT((std::vector<int>{local.dlid, local.port_num, local.is_global}),
              ElementsAre(9, 2, 0));
  EXPECT_EQ(Must(Route(own, 2, 0, InfiniBand("fec0::2", 9))).is_global, 1);
  peer.set_needs_gid(true);
  const ibv_ah_attr global = Must(Route(own, 2, 5, peer));
  EXPECT_THAT((std::vector<int>{global.is_global, global.grh.sgid_index,
                                global.grh.dgid.raw[15]}),
              ElementsAre(1, 5, 2));
}

TEST(AddressingTest, PacketsHaveTheTrafficClassAndTheServiceLevel) {
  v1::RdmaEndpoint end = InfiniBand("fe80::1", 3);
  EXPECT_EQ(Must(Route(end, 1, 0, end, {106, 5})).sl, 5);
  end.set_needs_gid(true);
  const ibv_ah_attr global = Must(Route(end, 1, 0, end, {106, 5}));
  EXPECT_THAT((std::vector<int>{global.grh.traffic_class, global.sl}),
              ElementsAre(106, 5));
  EXPECT_OK((PacketPriority{255, 15}.Check()));
  EXPECT_THAT((PacketPriority{256, 0}.Check()),
              Fails(StatusCode::kInvalidArgument, "traffic class"));
  EXPECT_THAT((PacketPriority{0, -1}.Check()),
              Fails(StatusCode::kInvalidArgument, "service level"));
}

TEST(AddressingTest, RefusesAnotherLinkLayerAndNonsense) {
  const v1::RdmaEndpoint own = InfiniBand("fe80::1", 3);
  v1::RdmaEndpoint peer = own;
  peer.set_ethernet(true);
  EXPECT_THAT(Route(own, 1, 0, peer),
              Fails(StatusCode::kFailedPrecondition, "RoCE"));
  peer.set_gid(std::string(99, 'x'));
  EXPECT_THAT(Route(own, 1, 0, peer),
              Fails(StatusCode::kInvalidArgument, "not valid"));
}

}  // namespace
}  // namespace aethergraph
