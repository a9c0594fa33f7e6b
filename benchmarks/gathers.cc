// Times RdmaFeatureClient on a daemon's attribute "x", and the check of slots.
//
//   gathers ADDRESS NODES   prints rows a second, and the seconds for one row
//   gathers                 prints the seconds to compact slots, and to copy
//   them

#include <algorithm>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/time/clock.h"
#include "client/rdma/rdma_feature_client.h"
#include "engine/base/random.h"
#include "engine/memory/memory.h"
#include "rdma/host_stage.h"

namespace aethergraph {
namespace {

double Seconds(const auto& work) {
  const absl::Time start = absl::Now();
  work();
  return absl::ToDoubleSeconds(absl::Now() - start);
}

void TimeGathers(const std::string& address, uint64_t nodes) {
  const auto client = RdmaFeatureClient::Connect(address).value();
  Random random(1);
  std::vector<int64_t> ids(20'000);
  for (int64_t& id : ids) id = static_cast<int64_t>(random.Below(nodes));
  const auto gather = [&](std::span<const int64_t> some) {
    CHECK_OK(client->Gather(some).status());
  };
  gather(ids);
  const double all = Seconds([&] { gather(ids); });
  // Ten at a time, since an emulated clock takes a tenth as long as a read.
  constexpr size_t kRun = 10;
  std::vector<double> ones(200);
  for (size_t run = 0; run < ones.size(); ++run) {
    const auto one_by_one = [&] {
      for (size_t i = 0; i < kRun; ++i) gather({&ids[run * kRun + i], 1});
    };
    ones[run] = Seconds(one_by_one) / kRun;
  }
  std::ranges::sort(ones);
  std::cout << static_cast<double>(ids.size()) / all << ' '
            << ones[ones.size() / 2] << '\n';
}

// A batch's worth of rows of 100 floats, from a stage that is in the cache as
// one that has just been filled is.
void TimeCompaction() {
  constexpr size_t kRowBytes = 400;
  constexpr uint32_t kPart = 256;
  constexpr size_t kParts = 1800;
  std::vector<WantedRow> wanted(kPart);
  for (uint32_t i = 0; i < kPart; ++i) wanted[i] = {i, i};
  const std::vector<uint64_t> slots = MakeSlots(
      {DType::kUInt8, {kPart, kRowBytes}, Allocate(kPart * kRowBytes).value()},
      wanted);
  const Buffer out = Allocate(kParts * kPart * kRowBytes).value();
  const auto each_part = [&](const auto& fill) {
    return Seconds([&] {
      for (size_t part = 0; part < kParts; ++part) {
        fill(out.data() + part * kPart * kRowBytes);
      }
    });
  };
  std::vector<WantedRow> torn;
  for (int round = 0; round < 12; ++round) {
    const double ours = each_part([&](std::byte* rows) {
      CompactSlots(slots.data(), wanted, kRowBytes, rows, torn);
    });
    const double copy = each_part([&](std::byte* rows) {
      std::memcpy(rows, slots.data(), kPart * kRowBytes);
    });
    if (round > 0) {
      std::cout << ours << ' ' << copy << ' ' << out.size() << '\n';
    }
  }
  CHECK(torn.empty());
}

}  // namespace
}  // namespace aethergraph

int main(int argc, char** argv) {
  if (argc == 3) {
    aethergraph::TimeGathers(argv[1], std::stoull(argv[2]));
  } else {
    aethergraph::TimeCompaction();
  }
}
