#include "xdp/interface.h"

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(InterfaceTest, ZeroCopyIsOnlyForThoseWhosePacketsFitAFrame) {
  EXPECT_TRUE((Interface{.mtu = 1500, .driver = "i40e"}.fits_frames()));
  EXPECT_FALSE((Interface{.mtu = 3000, .driver = "i40e"}.fits_frames()));
  EXPECT_FALSE((Interface{.mtu = 1500, .driver = "ixgbe"}.fits_frames()));
  EXPECT_FALSE(Must(Interface::Find("lo")).fits_frames());
}

}  // namespace
}  // namespace aethergraph
