#include "cuda/compile.h"

#include <array>

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

constexpr std::array kHeaders = {SourceFile{"math/twice.h", R"(
#include <cstdint>
inline uint32_t Twice(uint32_t value) { return 2 * value; }
)"}};

constexpr SourceFile kFile = {"twice.cu", R"(
#include "math/twice.h"
extern "C" __global__ void twice(uint32_t* value) { *value = Twice(*value); }
)"};

constexpr KernelSource kSource = {"twice", kFile, kHeaders};

TEST(CompileTest, AKernelCallsAPlainFunctionOfItsHeader) {
  const absl::StatusOr<std::string> code = CompileKernel(kSource, 90, 13);
  ASSERT_OK(code);
  EXPECT_TRUE(code->starts_with("\177ELF"));
  EXPECT_TRUE(code->contains(".text.twice"));
}

TEST(CompileTest, AnErrorNamesTheFileAndTheLine) {
  EXPECT_THAT(CompileKernel({"twice", kFile}, 90, 13),
              Fails(StatusCode::kFailedPrecondition, "twice.cu(2)"));
}

TEST(CompileTest, NvrtcIsNeverLaterThanTheDriver) {
  EXPECT_OK(CompileKernel(kSource, 90, 14));
  EXPECT_THAT(CompileKernel(kSource, 90, 11),
              Fails(StatusCode::kFailedPrecondition, "driver's CUDA 11"));
  // This machine may have NVRTC 12 as well.
  EXPECT_FALSE(
      CompileKernel(kSource, 90, 12).value_or("").contains("release 13"));
}

TEST(CompileTest, AnUnknownGpuIsNamed) {
  EXPECT_THAT(CompileKernel(kSource, 11, 13),
              Fails(StatusCode::kFailedPrecondition, "sm_11"));
}

}  // namespace
}  // namespace aethergraph
