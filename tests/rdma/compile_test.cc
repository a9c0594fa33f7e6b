#include "rdma/cuda/compile.h"

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(CompileTest, TheKernelCompilesFromTuringToBlackwell) {
  for (const int capability : {75, 80, 90, 100, 120}) {
    const absl::StatusOr<std::string> code = CompileKernel(capability);
    ASSERT_OK(code);
    EXPECT_TRUE(code->starts_with("\177ELF"));
    EXPECT_TRUE(code->contains(".text.compact_slots"));
  }
}

TEST(CompileTest, AnUnknownGpuIsNamed) {
  EXPECT_THAT(CompileKernel(11),
              Fails(StatusCode::kFailedPrecondition, "sm_11"));
}

}  // namespace
}  // namespace aethergraph
