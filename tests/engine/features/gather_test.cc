#include "engine/features/gather.h"

#include <string>
#include <vector>

#include "engine/memory/stream_copy.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

TEST(GatherTest, EqualsAPlainCopyForEveryRowSizeAndInstructionSet) {
  constexpr uint64_t kRows = 50;
  Random random(3);
  for (const uint64_t row_bytes : {1, 2, 3, 4, 8, 12, 63, 64, 65, 400, 127, 128,
                                   5732, 6144, 6145, 6300, 20'000}) {
    std::vector<char> table(kRows * row_bytes);
    for (char& byte : table) byte = static_cast<char>(random.Next());
    const Array column = ArrayOf(DType::kUInt8, table, {kRows, row_bytes});
    // Below and above the size from which stores go around the cache.
    for (const size_t count :
         {size_t{0}, size_t{1}, size_t{77},
          kStreamingThreshold / std::max<size_t>(row_bytes, 12) + 3}) {
      std::vector<uint32_t> ids(count);
      std::string expected;
      for (uint32_t& id : ids) {
        expected.append(&table[(id = random.Below(kRows)) * row_bytes],
                        row_bytes);
      }
      ForEachIsa([&] {
        const Buffer out = Must(Allocate(expected.size() + kCacheLine));
        GatherRows<uint32_t>(column, ids, out.bytes().first(expected.size()));
        EXPECT_TRUE(BytesOf(out) == expected + std::string(kCacheLine, 0))
            << count << " rows of " << row_bytes;
      });
    }
  }
}

}  // namespace
}  // namespace aethergraph
