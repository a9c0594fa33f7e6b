#include "engine/formats/column_file.h"

#include <string>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

std::string Padded(std::string header, std::string_view data_hex) {
  header.resize(512);
  return header + FromHex(data_hex);
}

// One row of two elements.
std::string FeatureHeader(std::string_view rest_hex) {
  return "AETHFEAT" +
         FromHex(absl::StrCat("01000000 00000000 02000000 00000000", rest_hex));
}

class ColumnFileTest : public testing::Test {
 protected:
  absl::StatusOr<Array> Read(std::string_view bytes) {
    return ReadColumnFile(WriteBytes(path_, bytes), {});
  }

  void ExpectGolden(const Array& array, const std::string& bytes) {
    std::filesystem::remove(path_);
    ASSERT_OK(WriteColumnFile(FileSystem::Real(), path_, array));
    EXPECT_EQ(ReadBytes(path_), bytes);
    const Array read = Must(Read(bytes));
    EXPECT_EQ(read.dtype, array.dtype);
    EXPECT_EQ(read.shape, array.shape);
    EXPECT_EQ(BytesOf(read.data), BytesOf(array.data));
    for (size_t size = 0; size < bytes.size();
         size += size < 40 || size > 505 ? 1 : 31) {
      EXPECT_THAT(Read(bytes.substr(0, size)),
                  Fails(StatusCode::kDataLoss, "truncated"))
          << size;
    }
  }

  const TempDir directory_;
  const Path path_ = directory_ / "column";
};

TEST_F(ColumnFileTest, GoldenFeatureFiles) {
  ExpectGolden(
      ArrayOf<float>(DType::kFloat32, {1, 2}, {1, 2}),
      Padded(FeatureHeader("00020000 00000000 00"), "0000803f 00000040"));
  ExpectGolden(ArrayOf<uint16_t>(DType::kFloat16, {0x3c00, 0x4000}, {1, 2}),
               Padded(FeatureHeader("00020000 00000000 01"), "003c 0040"));
  ExpectGolden(ArrayOf<uint16_t>(DType::kBFloat16, {0x3f80, 0x4000}, {1, 2}),
               Padded(FeatureHeader("00020000 00000000 02"), "803f 0040"));
}

TEST_F(ColumnFileTest, GoldenColumnFile) {
  ExpectGolden(
      Int64s({5, -1}),
      Padded(
          "AETHCOLM" + FromHex("01000000 07000000 01000000 02000000 00000000"),
          "05000000 00000000 ffffffff ffffffff"));
}

TEST_F(ColumnFileTest, AcceptsOtherDataOffsets) {
  EXPECT_THAT(
      ToVector(Must(Read(FeatureHeader("20000000 00000000 0000803f 00000040")))
                   .As<float>()),
      ElementsAre(1, 2));
  EXPECT_EQ(
      Must(Read(FeatureHeader("24000000 00000000 01000000 003c0040"))).dtype,
      DType::kFloat16);
}

TEST_F(ColumnFileTest, RefusesBadHeaders) {
  EXPECT_THAT(Read(FeatureHeader("1c000000 00000000")),
              Fails(StatusCode::kDataLoss, "data offset 28"));
  EXPECT_THAT(Read(FeatureHeader("22000000 00000000")),
              Fails(StatusCode::kDataLoss, "data offset 34"));
  EXPECT_THAT(Read(FeatureHeader("24000000 00000000 03000000")),
              Fails(StatusCode::kDataLoss, "element type 3"));
  EXPECT_THAT(
      Read("AETHFEAT" +
           FromHex("00000000 00000040 04000000 00000000 20000000 00000000")),
      Fails(StatusCode::kDataLoss, "too large"));
  EXPECT_THAT(Read(Padded("AETHCOLM" + FromHex("02000000"), "")),
              Fails(StatusCode::kDataLoss, "version 2", "version 1"));
}

}  // namespace
}  // namespace aethergraph
