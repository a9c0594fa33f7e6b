#include "rdma/compact_source.h"

#include <array>

namespace aethergraph {
namespace {

constexpr char kKernel[] = {
#embed "rdma/compact.cu"
    , 0};
constexpr char kChecksum[] = {
#embed "engine/features/row_checksum.h"
    , 0};
constexpr char kScramble[] = {
#embed "engine/base/scramble.h"
    , 0};
constexpr char kLostSlot[] = {
#embed "rdma/lost_slot.h"
    , 0};
constexpr char kWantedRow[] = {
#embed "rdma/wanted_row.h"
    , 0};

constexpr std::array kHeaders = {
    SourceFile{"engine/features/row_checksum.h", kChecksum},
    SourceFile{"engine/base/scramble.h", kScramble},
    SourceFile{"rdma/lost_slot.h", kLostSlot},
    SourceFile{"rdma/wanted_row.h", kWantedRow}};

}  // namespace

KernelSource CompactKernelSource() {
  return {.function = "compact_slots",
          .file = {"compact.cu", kKernel},
          .headers = kHeaders};
}

}  // namespace aethergraph
