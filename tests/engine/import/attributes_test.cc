#include <string>

#include "engine/import/formats/npy.h"
#include "tests/engine/import/fixture.h"

namespace aethergraph {
namespace {

class AttributeTest : public ImportTest {
 protected:
  absl::StatusOr<Imported> Features(std::string_view text,
                                    std::string_view edges = "0 2\n") const {
    return Read(edges, {.features = {{File("x.csv", text)}}});
  }
  absl::StatusOr<Imported> Labels(std::string_view text,
                                  std::string_view edges = "0 2\n") const {
    return Read(edges, {.labels = {{File("y.csv", text)}}});
  }
};

TEST_F(AttributeTest, EveryUsualTableGivesTheSameFeatures) {
  for (const char* text : {
           "1,2\n3,4.5\n5,6\n",
           "1.0e+00 2.0e+00\n3.0e+00 4.5e+00\n5.0e+00 6.0e+00\n",
           "a;b\r\n1;2\r\n3;4,5\r\n5;6",
           "0,1\n1.0,2.0\n3.0,4.5\n5.0,6.0\n",
           ",0,1\n0,1,2\n1,3,4.5\n2,5,6\n",
           "a,id,b,label\n5,2,6,x\n1,0,2,y\n3,1,4.5,z\n",
           "id,name,a,b\n0,x,1,2\n1,,3,4.5\n2,z,5,6\n",
           "userId,a,b\n2,5,6\n1,3,4.5\n,,\n0,1,2\n",
           "a,b\n1,2\n3,4.5\n5,6\n,\n,\n",
           ",paper_id,a,b\n0,2,5,6\n1,0,1,2\n2,1,3,4.5\n",
       }) {
    const auto imported = Features(text);
    ASSERT_OK(imported) << text;
    EXPECT_THAT(ColumnOf<float>(imported, kNodes, "x"),
                ElementsAre(1, 2, 3, 4.5, 5, 6))
        << text;
  }
}

TEST_F(AttributeTest, EveryUsualTableGivesTheSameLabels) {
  for (const char* text : {
           "1\n0\n1\n",
           "1.0\n0.0\n1.0\n",
           "label\nspam\nham\nspam\n",
           "topic\n1\n0\n1\n",
           "id,x,y,label\n0,5,5,1\n1,5,5,0\n2,5,5,1\n",
           "True\nFalse\nTrue\n",
           "2 1\n0 1\n1 0\n",
           "node,label,split\n2,1,train\n1,0,test\n0,1,\n",
           "paper,topic\n0,b c\n1,a\n2,b c\n",
       }) {
    const auto imported = Labels(text);
    ASSERT_OK(imported) << text;
    EXPECT_THAT(ColumnOf<int64_t>(imported, kNodes, "y"), ElementsAre(1, 0, 1))
        << text;
    EXPECT_THAT(imported->graph.schema()[kNodes].attributes[0].row_shape,
                IsEmpty());
  }
  EXPECT_THAT(ColumnOf<float>(Labels("1\n0.5\n2\n"), kNodes, "y"),
              ElementsAre(1, 0.5, 2));
}

TEST_F(AttributeTest, EveryMarkOfAMissingFeatureIsNotANumber) {
  for (const std::string mark : {"NA", "\\N", "#N/A"}) {
    const std::string text = absl::StrCat("1,", mark, "\n3,4\n5,", mark);
    EXPECT_THAT(ColumnOf<float>(Features(text), kNodes, "x"),
                ElementsAre(1, testing::IsNan(), 3, 4, 5, testing::IsNan()))
        << mark;
  }
}

TEST_F(AttributeTest, AnEmptyRowKeepsItsPlace) {
  EXPECT_THAT(ColumnOf<int64_t>(Labels("label\n\"\"\n4\n\"\"\n"), kNodes, "y"),
              ElementsAre(-1, 4, -1));
  EXPECT_THAT(
      ColumnOf<float>(Features("a,b\n1,2\n,\n5,6\n7,8\n"), kNodes, "x")[6], 7);
}

TEST_F(AttributeTest, OneFileForBothKeepsTheLabelsOutOfTheFeatures) {
  const NodeFile file = {File("nodes.csv", "age,class\n30,1\n40,0\n")};
  const auto imported = Read("0 1\n", {.features = {file}, .labels = {file}});
  EXPECT_THAT(ColumnOf<float>(imported, kNodes, "x"), ElementsAre(30, 40));
  EXPECT_THAT(ColumnOf<int64_t>(imported, kNodes, "y"), ElementsAre(1, 0));
}

TEST_F(AttributeTest, RowsFindTheirNodesByStringIds) {
  const auto imported = Features("lone,1\nbob,2\n", "bob ann\n");
  EXPECT_THAT(ColumnOf<float>(imported, kNodes, "x"), ElementsAre(0, 2, 1));
  EXPECT_THAT(NotesOf(imported), HasSubstr("1 of 3 nodes have no row"));
  EXPECT_THAT(
      ColumnOf<int64_t>(Labels("id,y\nbob,4\n", "bob ann\n"), kNodes, "y"),
      ElementsAre(-1, 4));
  EXPECT_THAT(Features("1,2\n3,4\n", "bob ann\n"),
              IsInvalid("x.csv", "column called id"));
}

TEST_F(AttributeTest, ABadTableIsNamedWithItsCause) {
  EXPECT_THAT(Features("1,2\n3,4\n"), IsInvalid("x.csv has 2 rows", "3 nodes"));
  EXPECT_THAT(Features("1,2\n3,x\n5,6\n"),
              IsInvalid("line 2: column 2", "\"x\""));
  EXPECT_THAT(Features("1,2\n3\n5,6\n"), IsInvalid("line 2", "expected 2"));
  EXPECT_THAT(Features("id,a\n1,2\n0,3\n1,4\n"),
              IsInvalid("line 4", "line 2 too"));
  EXPECT_THAT(Features("id,a,b\n0,1,n/a\n1,2,3\n"),
              IsInvalid("line 3", "starts with \"n/a\""));
  EXPECT_THAT(Features("id,a\n"), IsInvalid("no values"));
  EXPECT_THAT(Features(""), IsInvalid("no values"));
  EXPECT_THAT(Labels("species\na\nb\na\n"), IsInvalid("class or a header"));
  EXPECT_THAT(Labels("1\n2\nx\n"),
              IsInvalid("line 3", "\"x\" is not a number"));
  EXPECT_THAT(Labels("0\n1\n1\n0\n"), IsInvalid("--num-nodes"));
  EXPECT_THAT(Read("0 0\n", {.features = {{File("x.csv", "70000\n")}},
                             .feature_dtype = DType::kFloat16}),
              IsInvalid("line 1", "too large for float16"));
}

TEST_F(AttributeTest, NoDamageToANpyFileIsReadPastItsEnd) {
  std::string header =
      "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
  header.resize(118, ' ');
  const std::string clean =
      absl::StrCat(kNpyMagic, FromHex("0100 7600"), header,
                   FromHex("0001 0004 0002 0005 0003 0006"));
  const auto read = [](std::string_view bytes) {
    return ReadNpy(Must(CopyOf(std::as_bytes(std::span(bytes)))));
  };
  EXPECT_THAT(ToVector(Must(read(clean)).As<int16_t>()),
              ElementsAre(1, 2, 3, 4, 5, 6));
  for (size_t i = 0; i < clean.size(); ++i) {
    EXPECT_FALSE(read(clean.substr(0, i)).ok());
    for (const char* byte : {"00", "39", "2c"}) {
      const absl::StatusOr<Array> array = read(Patched(clean, i, byte));
      if (array.ok()) {
        EXPECT_EQ(array->data.size(),
                  Must(ByteSize(array->dtype, array->shape)));
      }
    }
  }
}

}  // namespace
}  // namespace aethergraph
