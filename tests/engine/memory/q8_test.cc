#include "engine/memory/q8.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "engine/base/isa.h"
#include "engine/base/random.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

using Floats = std::vector<float>;

Array Matrix(const Floats& values, uint64_t length) {
  return {DType::kFloat32,
          {values.size() / length, length},
          Must(CopyOf(std::as_bytes(std::span(values))))};
}

Floats FloatsOf(const Array& q8) {
  const Array wide = Must(Dequantize(q8));
  return {wide.As<float>().begin(), wide.As<float>().end()};
}

TEST(Q8Test, ARowIsItsCodesThenItsScaleAndOffset) {
  const Array q8 = Must(Quantize(Matrix({-10, 500, 11.2, -6}, 4)));
  const std::vector<uint8_t> expected = {0, 255, 11, 2, 0,    0,
                                         0, 64,  0,  0, 0x20, 0xc1};
  EXPECT_TRUE(std::ranges::equal(q8.As<uint8_t>(), expected));
  EXPECT_EQ(FloatsOf(q8), (Floats{-10, 500, 12, -6}));
}

TEST(Q8Test, EveryLengthAndInstructionSetIsWithinHalfAStep) {
  Random random(1);
  for (const size_t length : {1, 2, 15, 16, 17, 100, 1024, 1025, 2500}) {
    // The longest rows take more than kStreamingThreshold in all.
    Floats values(length * 250);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = std::ldexp(static_cast<float>(random.Below(2001)) - 1000,
                             static_cast<int>(i / length) - 149);
    }
    const Array q8 = Must(Quantize(Matrix(values, length)));
    const Floats read = FloatsOf(q8);
    ExpectTheSameOnAllProcessors({q8.As<char>().data(), q8.data.size()});
    for (size_t i = 0; i < values.size(); ++i) {
      float scale = 0;
      std::memcpy(&scale,
                  &q8.data.bytes()[i / length * q8.row_bytes() + length],
                  sizeof(scale));
      ASSERT_NEAR(read[i], values[i], 0.51 * scale) << length << " " << i;
    }
    for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
      LimitIsa(isa);
      EXPECT_EQ(FloatsOf(Must(Quantize(Matrix(values, length)))), read);
    }
  }
}

TEST(Q8Test, ConstantAndMissingRowsAreExact) {
  const Floats read = FloatsOf(Must(Quantize(Matrix({7, 7, NAN, NAN}, 2))));
  EXPECT_EQ(read[0], 7);
  EXPECT_EQ(read[1], 7);
  EXPECT_TRUE(std::isnan(read[2]) && std::isnan(read[3]));
}

TEST(Q8Test, RefusesWhatItCannotHold) {
  const auto error = [](const Floats& values) {
    return std::string(Quantize(Matrix(values, 2)).status().message());
  };
  constexpr float kHuge = std::numeric_limits<float>::max();
  EXPECT_EQ(error({0, 1, 2, NAN}), "row 1: nan cannot be stored as q8");
  EXPECT_EQ(error({-INFINITY, 1}), "row 0: -inf cannot be stored as q8");
  EXPECT_THAT(error({-kHuge, kHuge}), HasSubstr("too far apart"));
  for (const Shape& shape : {Shape{4}, Shape{4, 0}, Shape{1, 2, 2}}) {
    EXPECT_THAT(ByteSize(DType::kQ8, shape).status().message(),
                HasSubstr("needs a matrix"));
  }
}

TEST(Q8Test, AddsRowsAsFloats) {
  const Array sum = Must(Quantize(Matrix({0, 255, 100}, 3)));
  const Array addend = Must(Quantize(Matrix({1, 256, 101}, 3)));
  ASSERT_OK(AddNumbers(DType::kQ8, addend.data.bytes(), sum.data.bytes()));
  EXPECT_EQ(FloatsOf(sum), (Floats{1, 511, 201}));
}

}  // namespace
}  // namespace aethergraph
