#include <unistd.h>

#include "engine/os/mapping.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(SharedMemoryTest, CannotBeResized) {
  const Descriptor memory = Must(CreateSharedMemory(4096));
  EXPECT_NE(ftruncate(memory.get(), 0), 0);
}

}  // namespace
}  // namespace aethergraph
