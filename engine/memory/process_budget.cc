#include "engine/memory/process_budget.h"

#include <algorithm>
#include <atomic>

#include "engine/base/status.h"
#include "engine/os/resources.h"

namespace aethergraph {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr uint64_t kReadsUnlimited = UINT64_MAX;

constinit std::atomic<uint64_t> kept_from_reads = kReadsUnlimited;

}  // namespace

uint64_t MemoryLeft() {
  return MemoryLimit() - std::min(MemoryLimit(), MemoryInUse());
}

uint64_t MemoryForChanges() { return std::max(MemoryLeft() / 4, 32 * kMiB); }

void LimitReads(uint64_t set_aside) { kept_from_reads = set_aside; }

absl::Status CheckRoomToRead(uint64_t bytes) {
  const uint64_t kept = kept_from_reads;
  if (kept == kReadsUnlimited) return absl::OkStatus();
  const uint64_t left = std::max(MemoryLeft(), kept) - kept;
  if (bytes <= left) return absl::OkStatus();
  return OverLimit("the call needs ", bytes / kMiB + 1,
                   " MiB more memory, and reads have ", left / kMiB,
                   " MiB left of the ", MemoryLimit() / kMiB,
                   " MiB that --memory or the control group allows");
}

}  // namespace aethergraph
