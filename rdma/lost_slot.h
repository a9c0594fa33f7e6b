// How a reader notices a slot that its card reported as read, but never wrote.
// Whatever the stage held before would otherwise pass the check: zeros as a
// blank row, and an earlier read of the same node as its current row. So before
// each read, the stage puts a mark where the head and the tail will land.
//
// NVRTC compiles this too, so it includes only <cstdint>.

#ifndef AETHERGRAPH_RDMA_LOST_SLOT_H_
#define AETHERGRAPH_RDMA_LOST_SLOT_H_

#include <cstdint>

namespace aethergraph {

// The mark is odd, so no whole slot has it for a head. Its halves are equal, so
// that a GPU can fill memory with it.
constexpr uint64_t kUnwrittenMark = 0xa5a5a5a5a5a5a5a5;

// Whether a slot that failed its check still has a mark.
constexpr bool IsLost(uint64_t head, uint64_t tail) {
  return head == kUnwrittenMark || tail == kUnwrittenMark;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_LOST_SLOT_H_
