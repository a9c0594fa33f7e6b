// How much of the machine this process may use. The limits of its control
// groups are read once, so a later change to them is not seen.

#ifndef AETHERGRAPH_ENGINE_OS_RESOURCES_H_
#define AETHERGRAPH_ENGINE_OS_RESOURCES_H_

#include <cstdint>

#include "engine/os/system.h"

namespace aethergraph {

// The bytes of physical memory, or fewer if a control group or LowerMemoryLimit
// sets a limit.
uint64_t MemoryLimit();
void LowerMemoryLimit(uint64_t bytes);

// The bytes that this process has in memory, shared memory included. Pages of
// files do not count, because the system can take them back.
uint64_t MemoryInUse();

using os::AllowedCores;

// The number of cores that this process can keep busy: those that it may run
// on, or its CPU quota, rounded up, if that is fewer.
int AvailableCores();

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_RESOURCES_H_
