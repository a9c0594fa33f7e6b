#include "engine/import/edge_list_reader.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/import/line_reader.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

// Such as "0>1 2>0", in the order of the edges' ids.
std::string Show(const EdgeList& edges) {
  std::vector<std::string> by_id(edges.size());
  Must(edges.ToGraph())
      .topology(0)
      .any()
      .ForEachEdge([&](NodeId src, NodeId dst, uint64_t id) {
        by_id[id] = absl::StrCat(src, ">", dst);
      });
  return absl::StrJoin(by_id, " ");
}

class EdgeListTest : public testing::Test {
 protected:
  absl::StatusOr<ParsedEdgeList> Read(std::string_view text,
                                      const char* columns = nullptr) {
    return ReadEdgeList(WriteBytes(temp_ / "edges.txt", text),
                        columns != nullptr
                            ? std::optional(Must(Columns::FromList(columns)))
                            : std::nullopt);
  }

  const TempDir temp_;
};

TEST_F(EdgeListTest, EveryUsualDialectGivesTheSameEdges) {
  for (const char* text : {
           "2 0\n0 1\n",
           "2 0\r\n0 1",
           "2 0\r0 1\r",
           "\ufeff2,0\n0,1\n",
           "  2 \t 0 \n\n0\t\t1\n",
           "2\t\t0\n0 1\n",
           "2;0;\n;;\n0;1;\n",
           "2, 0\n0 ,1\n",
           "\"2\",\"0\"\n\"0\",\"1\"\n",
           "# a, b\n% c\n2 0 # d, e; f\n0 1\n",
           "2.0,0.0\n0.0,1.0\n",
           "2.000000000000000000e+00 0.000000000000000000e+00\n0 1\n",
           "2 0 {}\n0 1 {'weight': 2, 'a': 1}\n",
           "src,dst\n2,0\n0,1\n",
           "Target,Source\n0,2\n1,0\n",
           "dst,src\n(id),(id)\n0,2\n1,0\n",
           "citing cited\n2 0\n0 1\n",
           ",a,b\n0,2,0\n1,0,1\n",
           "\tfrom\tto\n0\t2\t0\n1\t0\t1\n",
           "\"\",\"from\",\"to\"\n\"1\",2,0\n\"2\",0,1\n",
           "sep=;\nsrc;dst\n2;0\n0;1\n",
           "Edges of 2024,,\n\nlabel,src,dst\n\"a, \"\"b\"\"\",2,0\nc,0,1\n",
       }) {
    const absl::StatusOr<ParsedEdgeList> parsed = Read(text);
    ASSERT_OK(parsed) << text;
    EXPECT_EQ(Show(parsed->edges), "2>0 0>1") << text;
  }
}

TEST_F(EdgeListTest, ReadsMoreColumnsOnlyWhenTheyAreNamed) {
  EXPECT_THAT(Must(Read("0 1 0.5 7\n")).notes,
              ElementsAre(HasSubstr("left out")));
  for (const auto& parsed : {Read("0 x 1 0.5 7\n", "src,-,dst,weight,time"),
                             Read("time,src,dst,weight\n7,0,1,5e-1\n"),
                             Read("time;src;dst;weight\n7;0;1;0,500\n")}) {
    const StaticGraph graph = Must(parsed->edges.ToGraph());
    EXPECT_THAT(ToVector(graph.column(kEdges, 0).As<float>()),
                ElementsAre(0.5));
    EXPECT_THAT(ToVector(graph.column(kEdges, 1).As<int64_t>()),
                ElementsAre(7));
  }
}

TEST_F(EdgeListTest, ABadLineIsNamedWithItsCause) {
  const auto invalid = [](auto... parts) {
    return Fails(StatusCode::kInvalidArgument, "edges.txt", parts...);
  };
  EXPECT_THAT(Read("0 1\r\n\r\n2\r\n"), invalid("line 3", "expected 2 fields"));
  EXPECT_THAT(Read("0 1\n1 x\n"), invalid("line 2", "\"x\" is not an integer"));
  EXPECT_THAT(Read("O 1\n1 2\n"), invalid("line 1", "\"O\" is not an integer"));
  EXPECT_THAT(Read("0 1.5\n"), invalid("line 1", "1.5"));
  EXPECT_THAT(Read("0 -1\n"), invalid("node id -1"));
  EXPECT_THAT(Read("0 4294967296\n"), invalid("node id 4294967296"));
  EXPECT_THAT(Read("alice bob\nbob carol\n"),
              invalid("line 2", "integer node ids"));
  EXPECT_THAT(Read("src,dst,weight\n0,1,nan\n"), invalid("line 2", "weight"));
  EXPECT_THAT(Read("from to\n1 2 0\n"), invalid("line 1", "--columns"));
  EXPECT_THAT(Read("src,source,dst\n1,2,0\n"), invalid("line 1", "--columns"));
  EXPECT_THAT(Read("0,1\n0,\"1\n"), invalid("line 2", "quote"));
  EXPECT_THAT(Read("1;1.000\n"), invalid("line 1", "ambiguous"));
  EXPECT_THAT(Read("u;v;weight\n0;1;1,250\n"), invalid("line 2", "ambiguous"));
  EXPECT_THAT(Read("0,1\n#N/A,1\n"), invalid("line 2", "\"#N/A\" is not"));
  EXPECT_THAT(Read("# nothing\n"), invalid("no edges"));
  EXPECT_THAT(Read("%%MatrixMarket matrix\n3 3 1\n1 2\n"),
              invalid("Matrix Market"));
  EXPECT_THAT(Read(FromHex("fffe 3000 2000 3100")), invalid("UTF-16"));
}

TEST_F(EdgeListTest, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(Read("0 1\n" + std::string(3 * LineReader::kMaxLineBytes, '1')),
              Fails(StatusCode::kResourceExhausted, "line 2"));
  EXPECT_THAT(Must(Read("0 4000000000\n")).edges.ToGraph(),
              Fails(StatusCode::kResourceExhausted, "4000000000"));
}

TEST_F(EdgeListTest, LinesMayStraddleReads) {
  std::string text;
  for (int i = 0; i < 500'000; ++i) text += "1 0\r\n";
  EXPECT_THAT(Read(text + "x y"),
              Fails(StatusCode::kInvalidArgument, "line 500001"));
}

TEST_F(EdgeListTest, AddsReversesAndDropsRepeats) {
  EdgeList edges = Must(Read("0 1\n2 2\n1 0\n0 1\n")).edges;
  ASSERT_OK(edges.AddReverses());
  EXPECT_EQ(Show(edges), "0>1 2>2 1>0 0>1 1>0 0>1 1>0");
  ASSERT_OK(edges.Dedupe());
  EXPECT_EQ(Show(edges), "0>1 2>2 1>0");
  edges = Must(Read("0 1 5\n0 2 5\n0 1 6\n0 1 5\n", "src,dst,time")).edges;
  ASSERT_OK(edges.Dedupe());
  EXPECT_EQ(edges.size(), 3);
}

}  // namespace
}  // namespace aethergraph
