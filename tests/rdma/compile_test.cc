#include "cuda/compile.h"

#include "rdma/compact_source.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(CompileTest, TheKernelCompilesFromTuringToBlackwell) {
  for (const int capability : {75, 80, 90, 100, 120}) {
    const absl::StatusOr<std::string> code =
        CompileKernel(CompactKernelSource(), capability, 13);
    ASSERT_OK(code);
    EXPECT_TRUE(code->starts_with("\177ELF"));
    EXPECT_TRUE(
        code->contains(absl::StrCat(".text.", CompactKernelSource().function)));
  }
}

}  // namespace
}  // namespace aethergraph
