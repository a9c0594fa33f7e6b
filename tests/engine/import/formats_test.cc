#include <cerrno>
#include <string>

#include "engine/import/formats/sharded_text_writer.h"
#include "tests/engine/import/fixture.h"
#include "tests/support/faulty_file_system.h"

namespace aethergraph {
namespace {

using FormatTest = ImportTest;

TEST_F(FormatTest, MatrixMarket) {
  const auto read = [&](std::string_view kind, std::string_view rest) {
    return Read(absl::StrCat("%%MatrixMarket matrix coordinate ", kind,
                             "\r\n% a, b\n\n", rest));
  };
  const auto general = read("pattern general", " 4 4 2\n1 2\n3 1");
  ASSERT_EQ(Show(general), "0>1 2>0");
  EXPECT_EQ(general->graph.schema()[kNodes].count, 4);

  const auto symmetric = read("Real Symmetric", "2 2 2\n2 1 0.5\n2 2 3\n");
  ASSERT_EQ(Show(symmetric), "1>0 1>1 0>1");
  EXPECT_THAT(ColumnOf<float>(symmetric, kEdges, "edge_weight"),
              ElementsAre(0.5, 3, 0.5));
  EXPECT_THAT(ColumnOf<float>(read("integer skew-symmetric", "2 2 1\n2 1 4\n"),
                              kEdges, "edge_value"),
              ElementsAre(4, -4));
  EXPECT_EQ(Must(read("pattern general", "2 5 1\n2 5\n"))
                .graph.schema()
                .node_types[1]
                .count,
            5);

  EXPECT_THAT(read("pattern general", "2 2 1\n0 1\n"),
              Fails(StatusCode::kOutOfRange, "line 5", "counted from 1"));
  EXPECT_THAT(read("pattern general", "2 2 3\n1 1\n"),
              IsInvalid("line 4", "3 entries", "are 1"));
  EXPECT_THAT(read("real general", "2 2 1\n1 1\n"),
              IsInvalid("line 5", "expected 3"));
  EXPECT_THAT(read("pattern general", ""), IsInvalid("size is missing"));
  EXPECT_THAT(Read("%%MatrixMarket matrix array real general\n1 1\n2\n"),
              IsInvalid("dense"));
  EXPECT_THAT(ReadPath(File("bare.mtx", "2 2 1\n1 2\n")),
              IsInvalid("line 1", "%%MatrixMarket"));
}

TEST_F(FormatTest, FlatAndNestedShards) {
  File("flat/g.metadata", "5 3 3\n");
  File("nested/g.md", "5 3 3\r\n2\r\n1\r\n2\r\n");
  for (const char* name : {"flat/g.0", "nested/0/0/0"}) File(name, "3 0\n0 1");
  for (const char* name : {"flat/g.1", "nested/0/0/1"}) File(name, "");
  for (const char* name : {"flat/g.2", "nested/1/0/0"}) File(name, "0 2\n");
  for (const char* name : {"flat/g", "flat/g.metadata", "nested/g.md"}) {
    const auto imported = ReadPath(temp_ / name);
    ASSERT_EQ(Show(imported), "3>0 0>1 0>2") << name;
    EXPECT_EQ(imported->graph.schema()[kNodes].count, 5);
  }

  const Path flat = temp_ / "flat/g";
  File("flat/g.2", "4\n0 2 3 4 1\n");
  EXPECT_THAT(NotesOf(ReadPath(flat, {.lines = LineFormat::kAdjacency})),
              HasSubstr("twice"));
  File("flat/g.2", "0 2\n0 2\n");
  EXPECT_THAT(ReadPath(flat), IsInvalid("3 edges", "have 4"));
  File("flat/g.2", "\n0 5\n");
  EXPECT_THAT(ReadPath(flat), Fails(StatusCode::kOutOfRange, "g.2, line 2"));
  std::filesystem::remove(temp_ / "flat/g.1");
  EXPECT_THAT(ReadPath(flat), Fails(StatusCode::kNotFound, "g.1"));
  EXPECT_THAT(ReadPath(File("g.md", "5 3 5\n2\n2\n")), IsInvalid("room for 4"));
  EXPECT_THAT(ReadPath(File("g.md", "5 3\n")),
              IsInvalid("line 1", "shards is missing"));
}

TEST_F(FormatTest, ShardsComeBackAsTheyWereWritten) {
  const StaticGraph graph = GraphOf(6, {3, 0, 0, 3}, {0, 2, 1, 3});
  Job job(2);
  for (int i = 0; const std::vector<uint64_t>& levels :
                  {std::vector<uint64_t>{}, {3, 3}, {2, 2, 2}}) {
    for (const LineFormat lines :
         {LineFormat::kEdges, LineFormat::kAdjacency}) {
      const Path path = temp_ / absl::StrCat(i++, "/g.md");
      const auto imported =
          ReadPath(Must(WriteShardedText(path, graph, {7, levels, lines}, job)),
                   {.lines = lines});
      ASSERT_EQ(Show(imported), lines == LineFormat::kEdges
                                    ? "3>0 0>2 0>1 3>3"
                                    : "0>1 0>2 3>0 3>3");
      EXPECT_EQ(imported->graph.schema()[kNodes].count, 6);
      EXPECT_THAT(WriteShardedText(path, graph, {7, levels, lines}, job),
                  Fails(StatusCode::kAlreadyExists));
    }
  }
  EXPECT_EQ(ReadBytes(temp_ / "2/g.md"), "6 4 7\n3\n3\n");
  EXPECT_EQ(ReadBytes(temp_ / "2/2/0"), "3 3\n");
}

TEST_F(FormatTest, AFailedWriteLeavesNoShard) {
  Job job;
  for (size_t call = 0;; ++call) {
    FaultyFileSystem files(temp_.path());
    files.FailAfter(call, ENOSPC);
    if (WriteShardedText(temp_ / "g.md", GraphOf(2, {0, 1}, {1, 0}),
                         {3, {2, 2}}, job, files)
            .ok()) {
      EXPECT_FALSE(files.failed());
      break;
    }
    ASSERT_TRUE(std::filesystem::is_empty(temp_.path())) << call;
  }
}

TEST_F(FormatTest, Ogb) {
  File("one/raw/num-node-list.csv", "3\n");
  File("one/raw/num-edge-list.csv", "2\n");
  File("one/raw/edge.csv", "1,0\n0,1\n");
  File("one/raw/node-feat.csv", "0,1\n2,3\n4,5\n");
  File("one/raw/node-label.csv", "7\nnan\n9\n");
  File("one/raw/edge_year.csv", "2001\n2002\n");
  const auto one = ReadPath(temp_ / "one", {.undirected = true});
  ASSERT_EQ(Show(one), "1>0 0>1 0>1 1>0");
  EXPECT_THAT(ColumnOf<float>(one, kNodes, "x"), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(ColumnOf<int64_t>(one, kNodes, "y"), ElementsAre(7, -1, 9));
  EXPECT_THAT(ColumnOf<int64_t>(one, kEdges, "edge_year"),
              ElementsAre(2001, 2002, 2001, 2002));
  File("one/raw/num-edge-list.csv", "5\n");
  EXPECT_THAT(ReadPath(temp_ / "one/raw"), IsInvalid("5 edges", "has 2"));
  File("one/raw/num-node-list.csv", "3\n4\n");
  EXPECT_THAT(ReadPath(temp_ / "one"), IsInvalid("many graphs"));

  File("two/num-node-dict.csv", "author,paper\n4,2\n");
  File("two/triplet-type-list.csv", "author,writes,paper\n");
  File("two/relations/author___writes___paper/edge.csv", "3,1\n");
  File("two/relations/author___writes___paper/num-edge-list.csv", "1\n");
  File("two/node-label/paper/node-label.csv", "5\n6\n");
  const auto two = ReadPath(temp_ / "two");
  ASSERT_EQ(Show(two), "3>1");
  EXPECT_THAT(ColumnOf<int64_t>(two, {Kind::kNode, 1}, "y"), ElementsAre(5, 6));
}

}  // namespace
}  // namespace aethergraph
