#include "rdma/cuda/compile.h"

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(CompileTest, TheKernelCompilesFromTuringToBlackwell) {
  for (const int capability : {75, 80, 90, 100, 120}) {
    const absl::StatusOr<std::string> code = CompileKernel(capability, 13);
    ASSERT_OK(code);
    EXPECT_TRUE(code->starts_with("\177ELF"));
    EXPECT_TRUE(code->contains(".text.compact_slots"));
  }
}

TEST(CompileTest, NvrtcIsNeverLaterThanTheDriver) {
  EXPECT_OK(CompileKernel(90, 14));
  EXPECT_THAT(CompileKernel(90, 11),
              Fails(StatusCode::kFailedPrecondition, "driver's CUDA 11"));
  // This machine may have NVRTC 12 as well.
  EXPECT_FALSE(CompileKernel(90, 12).value_or("").contains("release 13"));
}

TEST(CompileTest, AnUnknownGpuIsNamed) {
  EXPECT_THAT(CompileKernel(11, 13),
              Fails(StatusCode::kFailedPrecondition, "sm_11"));
}

}  // namespace
}  // namespace aethergraph
