// How much of the machine this process may use. The limits of its control
// groups are read once, so a later change to them is not seen.

#ifndef AETHERGRAPH_ENGINE_OS_RESOURCES_H_
#define AETHERGRAPH_ENGINE_OS_RESOURCES_H_

#include <cstdint>
#include <vector>

namespace aethergraph {

// The bytes of physical memory, or fewer if a control group sets a limit.
uint64_t MemoryLimit();

// The cores that this process may run on.
std::vector<int> AllowedCores();

// The number of cores that this process can keep busy: those that it may run
// on, or its CPU quota, rounded up, if that is fewer.
int AvailableCores();

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_RESOURCES_H_
