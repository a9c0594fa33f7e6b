// Fits the daemon to a limit on its address space, such as `ulimit -v` sets.
//
// Under such a limit, memory that is only reserved counts too: reply pools, the
// stacks of threads and the allocator's arenas. gRPC aborts or hangs when it
// cannot get memory or a thread, so some space must always be left for it.

#ifndef AETHERGRAPH_SERVER_ADDRESS_SPACE_H_
#define AETHERGRAPH_SERVER_ADDRESS_SPACE_H_

#include <cstddef>

#include "absl/status/status.h"

namespace aethergraph {

// Keeps malloc's arenas, which reserve 64 MiB each, to two for each core and to
// a sixteenth of the limit, and keeps each from holding on to much freed
// memory. Call it before any thread starts.
void TuneAllocator();

// Gives the allocator's free pages back to the system.
void TrimAllocator();

// The default of --pool-size: kDefaultPoolBytes, or a sixteenth of the unused
// address space if that is less.
size_t DefaultPoolBytes();

// Fails if mapping a pool of `bytes` would leave gRPC too little address space.
absl::Status CheckRoomForPool(size_t bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_ADDRESS_SPACE_H_
