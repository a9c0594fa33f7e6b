// Shares the memory that MemoryLimit allows among the parts of a process.
//
// The budget goes by what the process has in memory, whoever allocated it, so
// it covers pools, replies, caches and indexes alike. Applying a write must not
// fail, so a part is set aside for the changes of a live graph, and writers
// wait once they have used it. In a daemon, reads may take all the rest, and
// are refused beyond that. A checkpoint goes to disk instead; see MemoryBudget.

#ifndef AETHERGRAPH_ENGINE_MEMORY_PROCESS_BUDGET_H_
#define AETHERGRAPH_ENGINE_MEMORY_PROCESS_BUDGET_H_

#include <cstdint>

#include "absl/status/status.h"

namespace aethergraph {

// Returns how many more bytes the process may use. It takes some microseconds.
uint64_t MemoryLeft();

// Returns the part to set aside for the changes of a graph that has just been
// opened.
uint64_t MemoryForChanges();

// From now on, CheckRoomToRead leaves `set_aside` bytes of the limit unused.
void LimitReads(uint64_t set_aside);

// Fails if a read may not take `bytes` more. It never does before LimitReads.
absl::Status CheckRoomToRead(uint64_t bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_PROCESS_BUDGET_H_
