#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "engine/import/text/text_blocks.h"
#include "tests/engine/import/fixture.h"

namespace aethergraph {
namespace {

using ListTest = ImportTest;

TEST_F(ListTest, EveryUsualDialectGivesTheSameEdges) {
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
           "src,dst\n2,0\nsrc,dst\n0,1\n",
           "src,dst\n2,0\n\ufeffsrc,dst\n0,1\n",
           "2.000 0.000\n0.000 1.000\n",
           "\"from\" \"to\"\n\"1\" 2 0\n\"2\" 0 1\n",
           "sender,recipient,subject\n2,0,7\n0,1,8\n",
           "id,from_node_id,to_user\n7,2,0\n8,0,1\n",
           "# dst src\n0 2\n1 0\n",
           "Target,Source\n0,2\n1,0\n",
           "dst,src\n(id),(id)\n0,2\n1,0\n",
           "citing cited\n2 0\n0 1\n",
           ",a,b\n0,2,0\n1,0,1\n",
           "\tfrom\tto\n0\t2\t0\n1\t0\t1\n",
           "\"\",\"from\",\"to\"\n\"1\",2,0\n\"2\",0,1\n",
           "sep=;\nsrc;dst\n2;0\n0;1\n",
           "Edges of 2024,,\n\nlabel,src,dst\n\"a, \"\"b\"\"\",2,0\nc,0,1\n",
           "label,src,dst\n\"two\nlines\",2,0\nc,0,1\n",
       }) {
    EXPECT_EQ(Show(Read(text)), "2>0 0>1") << text;
  }
}

TEST_F(ListTest, EveryUsualAdjacencyListGivesTheSameGraph) {
  for (const char* text : {
           "3\n0 1 2\n2 0\n",
           "3:\n0: 1 2\n2: 0\n",
           "3\t\n0\t1,2\n2\t0\n",
           "3,,\r\n0,1,2\r\n2,0,\r\n",
           "node,neighbors\n3,[]\n0,\"[1, 2]\"\n2,[0]\n",
           "# from NetworkX\n0 1\n0 2\n1\n2 0\n3",
       }) {
    const auto imported = Read(text, {.format = Format::kAdjacency});
    ASSERT_EQ(Show(imported), "0>1 0>2 2>0") << text;
    EXPECT_EQ(imported->graph.schema()[kNodes].count, 4) << text;
  }
  const auto named =
      Read("b: a c\nlone\nc b\n", {.format = Format::kAdjacency});
  ASSERT_EQ(Show(named), "b>a b>c c>b");
  EXPECT_EQ(named->graph.schema()[kNodes].count, 4);
}

TEST_F(ListTest, ReadsMoreColumnsOnlyWhenTheyAreNamed) {
  EXPECT_THAT(NotesOf(Read("0 1\n0 1 0.5 7\n")),
              HasSubstr("line 2: columns after the second were left out"));
  EXPECT_THAT(NotesOf(Read("a,b,score\n0,1,2\n")),
              HasSubstr("left out: \"score\""));
  for (const auto& imported :
       {Read("0 x 1 0.5 7\n", {.columns = "src,-,dst,weight,time"}),
        Read("time,src,dst,weight\n7,0,1,5e-1\n"),
        Read("time;src;dst;weight\n7;0;1;0,500\n"),
        Read("w,at,b,a\n.5,7,1,0\n",
             {.columns = "src=a,dst=b,weight=w,time=at"})}) {
    ASSERT_EQ(Show(imported), "0>1");
    EXPECT_THAT(ColumnOf<float>(imported, kEdges, "edge_weight"),
                ElementsAre(0.5));
    EXPECT_THAT(ColumnOf<int64_t>(imported, kEdges, "time"), ElementsAre(7));
    EXPECT_EQ(NotesOf(imported), "");
  }
}

TEST_F(ListTest, DatesCountFrom1970InOneUnit) {
  const std::string text =
      "src,dst,time\n0,1,1970-01-02\n0,1,1970-01-01T01:00:00+01:00\n0,1,1970-"
      "01-01 00:00:01.5Z\n";
  EXPECT_THAT(ColumnOf<int64_t>(Read(text), kEdges, "time"),
              ElementsAre(86'400'000, 0, 1500));
  EXPECT_THAT(NotesOf(Read(text)), HasSubstr("milliseconds"));
  EXPECT_THAT(ColumnOf<int64_t>(Read(text, {.time_digits = 0}), kEdges, "time"),
              ElementsAre(86'400, 0, 1));

  std::string blocks = "src,dst,time\n";
  while (blocks.size() < 2 * TextBlocks::kBlockBytes) {
    blocks += "0,1,1970-01-01T00:00:02\n";
  }
  EXPECT_EQ(ColumnOf<int64_t>(Read(blocks + "0,1,1970-01-01T00:00:00.000001\n"),
                              kEdges, "time")[0],
            2'000'000);
  EXPECT_THAT(Read(text + "0,1,5\n"), IsInvalid("line 5", "integers", "dates"));
  EXPECT_THAT(Read(text + "0,1,01/02/2024\n"), IsInvalid("line 5", "ISO 8601"));
}

TEST_F(ListTest, StringAndSparseIdsGetAMap) {
  EXPECT_EQ(Show(Read("from,to\n\"Smith, J\",Zoë\nZoë,7\n")),
            "Smith, J>Zoë Zoë>7");
  EXPECT_THAT(NotesOf(Read("alice bob\nbob carol\n")),
              HasSubstr("--header yes"));
  EXPECT_EQ(Show(Read("who whom\nbob carol\n", {.header = Header::kYes})),
            "bob>carol");
  EXPECT_EQ(Show(Read("007 7\n", {.ids = IdMode::kText})), "007>7");
  EXPECT_THAT(NotesOf(Read("007 7\n")), HasSubstr("--ids string"));
  EXPECT_EQ(Show(Read("30 -2\n", {.ids = IdMode::kMap})), "1>0");

  const auto sparse = Read("18446744073709551615 5\n5 9000000000\n");
  ASSERT_EQ(Show(sparse), "2>0 0>1");
  EXPECT_THAT(ToVector(sparse->graph.id_map(0).ids.As<uint64_t>()),
              ElementsAre(5, 9'000'000'000, UINT64_MAX));
  EXPECT_EQ(Must(Read("3 9000\n")).graph.schema()[kNodes].count, 9001);
}

TEST_F(ListTest, WhatOnlyLooksLikeSomethingElse) {
  EXPECT_EQ(Show(Read("1\t9\t2\t100\n3\t\t4\t200\n", {.columns = "src,-,dst"})),
            "1>2 3>4");
  EXPECT_THAT(Read("1\t2\t5\n3\t\t7\n"),
              IsInvalid("line 2", "destination is missing"));
  EXPECT_EQ(Show(Read("from,to\nann,Apt # 4\n0x1a,#ml\n")),
            "ann>Apt # 4 0x1a>#ml");
  EXPECT_EQ(Show(Read("0x1a,0x2b\n")), "0x1a>0x2b");
  EXPECT_THAT(Read("from,to\n#ai,#ml\nann,#ml\n"),
              IsInvalid("line 2", "comment or data"));
  EXPECT_EQ(Show(Read("0,1\na,b\n")), "a>b");
  EXPECT_THAT(NotesOf(Read("_c0,_c1\na,b\n")), HasSubstr("--header yes"));
  EXPECT_EQ(Show(Read("# src,dst\n1,2\n", {.header = Header::kYes})), "1>2");
  EXPECT_EQ(Show(Read("Sales\nb,a\n1,2\n", {.columns = "src=a,dst=b"})), "2>1");
  EXPECT_THAT(Read("{\"src\":0,\"dst\":1}\n"), IsInvalid("line 1", "JSON"));
  EXPECT_THAT(ColumnOf<float>(Read("u;v;weight\n0;1;1,125\n0;1;2,5\n"), kEdges,
                              "edge_weight"),
              ElementsAre(1.125, 2.5));
  for (const char* text : {"a,\"['b', 'c']\"\n", "a: b, c\n"}) {
    EXPECT_EQ(Show(Read(text, {.format = Format::kAdjacency})), "a>b a>c");
  }
}

TEST_F(ListTest, RelationsAndNodeTypes) {
  const auto imported =
      Read("ann rates 4\nbob buys 2\nann buys 4\n",
           {.columns = "src:user,relation,dst:item", .undirected = true});
  ASSERT_EQ(Show(imported, 0), "bob>2 ann>4");
  EXPECT_EQ(Show(imported, 1), "ann>4");
  EXPECT_EQ(Show(imported, 2), "2>bob 4>ann");
  EXPECT_EQ(imported->graph.schema().Label({Kind::kEdge, 2}),
            R"(edge type ("item", "rev_buys", "user"))");
}

TEST_F(ListTest, ABadLineIsNamedWithItsCause) {
  const auto invalid = [](auto... parts) {
    return IsInvalid("edges.txt", parts...);
  };
  EXPECT_THAT(Read("0 1\r\n\r\n2\r\n"), invalid("line 3", "expected 2 fields"));
  EXPECT_THAT(Read("0 1\n1 x\n"), invalid("line 2", "\"x\" is not an integer"));
  EXPECT_THAT(Read("O 1\n1 2\n"), invalid("line 1", "\"O\" is not an integer"));
  EXPECT_THAT(Read("0 1.5\n"), invalid("line 1", "1.5"));
  EXPECT_THAT(Read("0 -1\n"), invalid("node id -1"));
  EXPECT_THAT(Read("src,dst,weight\n0,1,nan\n"), invalid("line 2", "weight"));
  EXPECT_THAT(Read("src,dst,weight\n0,1,-1\n"), invalid("line 2", "negative"));
  EXPECT_THAT(Read("from to\n1 2 0\n"), invalid("line 2", "--columns"));
  EXPECT_THAT(Read("src,source,dst\n1,2,0\n"), invalid("--columns"));
  EXPECT_THAT(Read("0,1\n0,\"1\n"), invalid("line 2", "quote"));
  EXPECT_THAT(Read("1;1.000\n"), invalid("line 1", "ambiguous"));
  EXPECT_THAT(Read("u;v;weight\n0;1;1,250\n"), invalid("line 2", "ambiguous"));
  EXPECT_THAT(Read("1,1.23457E+11\n"),
              invalid("line 1", "lost its last digits"));
  EXPECT_THAT(Read("0,1\n#N/A,1\n"), invalid("line 2", "#N/A"));
  EXPECT_THAT(Read("# nothing\n"), invalid("no edges"));
  EXPECT_THAT(
      Read("%%MatrixMarket matrix\n3 3 1\n1 2\n", {.format = Format::kEdges}),
      invalid("Matrix Market"));
  EXPECT_THAT(Read(FromHex("fffe 3000 2000 3100")), invalid("UTF-16"));
  EXPECT_THAT(Read(FromHex("504b 0304 1400")), invalid("zip archive"));
  EXPECT_THAT(Read(FromHex("4152 524f 5731 0000")), invalid("Feather"));
  EXPECT_THAT(Read("0 1\n0 2\n", {.num_nodes = 2}),
              Fails(StatusCode::kOutOfRange, "line 2"));
}

TEST_F(ListTest, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(
      Read("0 1\n" + std::string(TextBlocks::kMaxLineBytes + (4 << 20), '1')),
      Fails(StatusCode::kResourceExhausted, "line 2"));
  std::string text;
  for (size_t i = 0; i <= kMaxTypes; ++i) {
    absl::StrAppend(&text, "0 1 r", i, "\n");
  }
  EXPECT_THAT(Read(text, {.columns = "src,dst,relation"}),
              Fails(StatusCode::kResourceExhausted, "line 256"));
}

TEST_F(ListTest, TheErrorIsTheFirstInTheFile) {
  std::string text;
  for (int i = 0; i < 500'000; ++i) text += "1 0\r\n";
  EXPECT_THAT(Read(text + "5\n" + text + "6\n"), IsInvalid("line 500001:"));
}

TEST_F(ListTest, AddsReversesAndDropsRepeats) {
  const char* text = "0 1\n2 2\n1 0\n0 1\n";
  EXPECT_EQ(Show(Read(text, {.undirected = true})),
            "0>1 2>2 1>0 0>1 1>0 0>1 1>0");
  EXPECT_EQ(Show(Read(text, {.undirected = true, .dedupe = true})),
            "0>1 2>2 1>0");
  EXPECT_EQ(Show(Read("0 1 5\n0 2 5\n0 1 6\n0 1 5\n",
                      {.columns = "src,dst,time", .dedupe = true})),
            "0>1 0>2 0>1");
}

// Large enough for several blocks, buckets and parts, with hubs and repeats.
TEST_F(ListTest, IndexesAreAPlainSortWhateverTheThreadsAndMemory) {
  Random random(5);
  std::string text;
  using Edge = std::tuple<NodeId, NodeId, uint64_t>;
  std::vector<Edge> out;
  std::vector<Edge> in;
  for (uint64_t id = 0; id < 600'000; ++id) {
    const NodeId src = random.Below(1 + random.Below(id % 3 == 0 ? 9 : 70'000));
    const NodeId dst = random.Below(90'000);
    absl::StrAppend(&text, src, " ", dst, "\n");
    out.emplace_back(src, dst, id);
    in.emplace_back(dst, src, id);
  }
  std::ranges::sort(out);
  std::ranges::sort(in);
  const Path path = File("edges.txt", text);
  for (const auto& [threads, memory] :
       {std::pair<size_t, uint64_t>(1, 1 << 30), {4, 0}}) {
    const MemoryBudget budget(memory, temp_.path());
    Job job(threads);
    const StaticGraph graph = Must(Import(path, {}, job)).graph;
    for (const Direction direction : {Direction::kOut, Direction::kIn}) {
      std::vector<Edge> found;
      graph.topology(0).IndexIfBuilt(direction)->ForEachEdge(
          [&](auto... edge) { found.emplace_back(edge...); });
      EXPECT_TRUE(found == (direction == Direction::kOut ? out : in));
    }
  }
}

TEST_F(ListTest, AConvertThatIsStoppedAtAnyPointChangesNothing) {
  const auto listing = [&] {
    std::map<Path, std::string> files;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(temp_.path())) {
      files[entry] = entry.is_directory() ? "" : ReadBytes(entry);
    }
    return files;
  };
  const Path input = File("edges.txt", "0 1\n2 0\n");
  for (const char* old : {"old", "old.bin"}) {
    ASSERT_OK(Convert(File("first.txt", "5 6\n"), temp_ / old, {}));
  }
  for (const char* output : {"old", "old.bin", "new", "new.bin"}) {
    const auto before = listing();
    int stop = 0;
    for (;; ++stop) {
      const auto result = Convert(
          input, temp_ / output, {}, 0,
          [left = stop](std::string_view, double) mutable {
            return left-- == 0 ? absl::CancelledError() : absl::OkStatus();
          });
      if (result.ok()) break;
      ASSERT_THAT(result, Fails(StatusCode::kCancelled));
      ASSERT_EQ(listing(), before) << output << stop;
    }
    EXPECT_GT(stop, 5);
    EXPECT_NE(listing(), before);
  }
}

}  // namespace
}  // namespace aethergraph
