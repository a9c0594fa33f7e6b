// A program of its own, because it replaces operator new.

#include <sys/resource.h>

#include <cstdlib>
#include <new>

#include "engine/sampling/reader.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace {

size_t allocations = 0;

}  // namespace

void* operator new(size_t size) { return ++allocations, std::malloc(size); }
void* operator new(size_t size, std::align_val_t alignment) {
  return ++allocations,
         std::aligned_alloc(static_cast<size_t>(alignment), size);
}

namespace aethergraph {
namespace {

int64_t PageFaults() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

TEST(AllocationTest, TheSteadyStateAllocatesNothing) {
  const Store store({RandomGraph(200'000, 1'000'000, 16)});
  const auto pool = Must(BlockPool::Create(1 << 30));
  Reader reader;
  Random random(1);
  const Ids seeds = RandomIds(500, 200'000, random);
  const SamplingOptions options = {{{3, 40, -1}}};
  const auto sample = [&](int batches) {
    for (int i = 0; i < batches; ++i) {
      CHECK_OK(reader.Read(*store.Pin(),
                           SampleQuery{&options, seeds, random.Next()},
                           {*pool, 1 << 30, NeverCancelled}));
    }
  };
  sample(50);
  ASSERT_GT(allocations, 0);
  const size_t allocations_before = allocations;
  const int64_t faults_before = PageFaults();
  sample(200);
  EXPECT_EQ(allocations, allocations_before);
  EXPECT_LT(PageFaults() - faults_before,
            100);  // So nothing is mapped anew either.
}

}  // namespace
}  // namespace aethergraph
