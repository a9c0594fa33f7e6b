#include "server/ingest/group.h"

#include <deque>
#include <thread>

#include "server/ingest/json_events.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"

namespace aethergraph {
namespace {

// Without the epoch.
std::string Contents(const std::string& shown) {
  return shown.substr(shown.find(','));
}

TEST(GroupTest, MergedMessagesDoWhatTheyWouldOneByOne) {
  for (const EntryKind kind :
       {EntryKind::kBare, EntryKind::kNumbered, EntryKind::kTimed}) {
    LiveModel model(kind, 1);
    const auto store = Must(Store::InMemory(model.base()));
    for (int round = 0; round < 20; ++round) {
      std::deque<Message> waiting(10);
      for (Message& message : waiting) message = model.NextBatch().operations;
      while (!waiting.empty()) {
        ASSERT_OK(Group::Commit(*store, [&](Group& group) {
          for (; !waiting.empty(); waiting.pop_front()) {
            const absl::Status status = group.Add(waiting.front()).status();
            if (!status.ok() && group.ShouldRetry(status)) return;
            EXPECT_OK(status);
            const std::vector<Operation> bad = {AddNodes{0, 1}, AddNodes{9, 1}};
            EXPECT_THAT(group.Add(bad).status().message(), HasSubstr("part 2"));
          }
        }));
      }
      ASSERT_EQ(Contents(LiveModel::Show(*store->Pin())),
                Contents(model.Show()));
    }
  }
}

TEST(GroupTest, AMessageHasLimitedOperations) {
  const auto store = Must(Store::InMemory({GraphOf(1, {}, {})}));
  const Message many = std::vector<Operation>((1 << 18) + 1, AddNodes{0, 1});
  ASSERT_OK(Group::Commit(*store, [&](Group& group) {
    EXPECT_THAT(group.Add(many).status().message(),
                HasSubstr("262144 operations"));
  }));
}

absl::StatusOr<std::vector<Events>> ParseJsonEvents(std::string_view text) {
  JsonParser parser;
  AG_ASSIGN_OR_RETURN(const JsonValue json, parser.Parse(text));
  return ReadJsonEvents(json, EventIds::kOwn);
}

class JsonTest : public testing::Test {
 protected:
  absl::Status AddTo(Group& group, std::string_view json) {
    AG_ASSIGN_OR_RETURN(const Message message, ParseJsonEvents(json));
    return group.Add(message).status();
  }

  absl::Status Write(std::string_view json) {
    absl::Status status;
    CHECK_OK(Group::Commit(*store_,
                           [&](Group& group) { status = AddTo(group, json); }));
    return status;
  }

  std::string Show() const { return LiveModel::Show(*store_->Pin()); }

  static std::shared_ptr<Store> NewStore() {
    auto store = Must(Store::InMemory({GraphOf(3, {}, {})}));
    CHECK_OK(store->Write({{AddAttribute{kNodes, {"x", DType::kInt64, {}}}}}));
    return store;
  }

  std::shared_ptr<Store> store_ = NewStore();
};

TEST_F(JsonTest, ReadsAnEventAsProgramsSpellIt) {
  for (const std::string_view json : {
           R"({"src": 1, "dst": 2, "time": 5})",
           "\ufeff\r\n{\"time\":5,\"dst\":2,\"src\":1}\r\n",
           R"({"src": 1.0, "dst": "2", "time": 5e0, "weight": null})",
           R"({"src": 0, "dst": 2, "src": 1, "time": 5, "y": 1, "y": null})",
           R"({"\u0073rc": 1, "dst": 2, "time": 5})",
           R"([{"op": "INSERT", "src": [1], "dst": [2], "time": [5]}])",
           R"({"src": 1, "dst": 2, "time": 5, "type": ["node", "to", "node"]})",
       }) {
    store_ = NewStore();
    EXPECT_OK(Write(json));
    EXPECT_EQ(
        Show(),
        "epoch 2, 1 edges\n0 in 1>2 #0=5\n0 out 1>2 #0=5\ncolumn x: 0 0 0");
  }
}

TEST_F(JsonTest, TakesTheEndOfACStringAndIntegersBeyond64Bits) {
  EXPECT_OK(Write(std::string(R"({"id": 1, "x": 2})") + '\0'));
  const std::vector<Events> events = Must(ParseJsonEvents(
      R"({"id": 1, "x": [100000000000000000000, -10000000000000000000]})"));
  EXPECT_THAT(events.at(0).attributes.at(0).values.As<double>(),
              ElementsAre(1e20, -1e19));
}

TEST_F(JsonTest, NestsUpToTheLimit) {
  const auto nested = [](size_t arrays) {
    return absl::StrCat(R"({"id": 1, "x": )", std::string(arrays, '['), "2",
                        std::string(arrays, ']'), "}");
  };
  EXPECT_OK(Write(nested(63)));
  EXPECT_THAT(Write(nested(64)).message(), HasSubstr("at most 64 deep"));
}

TEST_F(JsonTest, HasEveryAction) {
  EXPECT_OK(Write(R"([
      {"op": "ensure_nodes", "count": 2}, {"op": "ensure_nodes", "count": 4},
      {"op": "add_nodes", "count": 1},
      {"src": [4, 0], "dst": [3, 1], "time": [1700000000000000001, 6]},
      {"op": "delete", "src": 0, "dst": 1, "time": "whenever"},
      {"id": [4, 0], "x": [[-7], [true]]}])"));
  EXPECT_EQ(Show(),
            "epoch 2, 1 edges\n0 in 4>3 #0=1700000000000000001\n0 out 4>3 "
            "#0=1700000000000000001\ncolumn x: 1 0 0 0 -7");
}

TEST_F(JsonTest, NamesTheCauseAndChangesNothing) {
  ASSERT_OK(
      store_->Write({{AddAttribute{kNodes, {"small", DType::kInt8, {}}}}}));
  ASSERT_OK(Write(R"({"src": 0, "dst": 1})"));
  const uint64_t epoch = store_->Pin()->epoch();
  for (const auto& [json, cause] :
       std::vector<std::pair<std::string, std::string>>{
           {R"({"src": 1, "dst": 2,})", "line 1, column 21"},
           {R"({"src": 1, "dst": 1e999})", "number overflow"},
           {R"({"src": 1, "dst": 2} {})", "column 22"},
           {"{\"src\": 1,\n\"type\": \"\xff\"}", "line 2, column 10"},
           {R"({"src": 1, "dst": 2, "type": [1]})", "must be a name"},
           {R"({"ids": "external", "src": 1.5, "dst": 2})", "integer, not 1.5"},
           {R"({"id": 1, "x": 1)" + std::string(400, '0') + "}", "overflow"},
           {std::string(100'000, '['), "at most 64 deep"},
           {R"([{"src": 1, "dst": 2}, 5])", "part 2: an event is an object"},
           {R"({"source": 1, "dst": 2})", R"("src" is missing)"},
           {R"({"src": 1.5, "dst": 2})", R"("src": "1.5" is not an integer)"},
           {R"({"src": "ann", "dst": 2})", R"("ann" is not a number)"},
           {R"({"src": [1, 2], "dst": 2})", "differ in length"},
           {R"([{"src": 1, "dst": 2}, {"src": -1, "dst": 2}])",
            "part 2: source"},
           {R"({"src": 1, "dst": 2, "tiem": 5})", R"(no attribute "tiem")"},
           {R"({"src": 1, "dst": 2, "time": 5})", "has edges without times"},
           {R"({"src": 1, "dst": 2, "type": "likes"})", "no edge type 'likes'"},
           {R"({"op": "upsert"})", "must be one of insert, delete"},
           {R"({"op": "add_nodes", "count": -1})", "0 or more"},
           {R"({"id": 1})", "names no attribute"},
           {R"({"id": 1, "y": 1})", R"(no attribute "y")"},
           {R"({"id": 1, "x": [1, 2]})", "needs shape (1), not (2)"},
           {R"({"id": [0, 1], "x": [[1, 2], []]})",
            "list[int64] cannot be stored as int64"},
           {R"({"id": [0, 1], "x": [[1, 2]]})", "needs 2 rows, not 1"},
           {R"({"id": 1, "x": 9007199254740993.0})",
            "too large to read exactly"},
           {R"({"id": 1, "x": {}})", "expected a number, not object"},
           {R"({"id": [1, 2], "small": [-128, 128]})",
            "128 cannot be stored as int8"},
           {R"({"id": 1, "x": 9223372036854775808})",
            "cannot be stored as int64"},
       }) {
    EXPECT_THAT(Write(json).message(), HasSubstr(cause));
  }
  EXPECT_EQ(store_->Pin()->epoch(), epoch);
}

TEST_F(JsonTest, WeightIsShortForTheEdgeWeightUnlessItIsAnAttribute) {
  const auto names = [&] {
    return store_->Pin()->schema().edge_types[0].attributes;
  };
  EXPECT_OK(Write(
      R"([{"src": 0, "dst": 1, "weight": 2}, {"id": 0, "weight": "0.5"}])"));
  EXPECT_THAT(names(),
              ElementsAre(testing::Field(&AttributeInfo::name, "edge_weight")));
  store_ = NewStore();
  ASSERT_OK(store_->Write(
      {{AddAttribute{{Kind::kEdge, 0}, {"weight", DType::kInt8, {}}}}}));
  EXPECT_OK(Write(R"({"src": 0, "dst": 1, "weight": 2})"));
  EXPECT_EQ(names().size(), 1);
}

TEST_F(JsonTest, AnUnnamedTypeWaitsForTheDeletesThatDecideIt) {
  ASSERT_OK(Write(R"({"src": 0, "dst": 1})"));
  ASSERT_OK(store_->Write({{AddEdgeType{0, "likes", 0}}}));
  ASSERT_OK(Group::Commit(*store_, [&](Group& group) {
    EXPECT_OK(AddTo(group, R"({"op": "delete", "src": 0, "dst": 1})"));
    EXPECT_OK(AddTo(group, R"({"src": 2, "dst": 1, "type": "likes"})"));
    const absl::Status refusal = AddTo(group, R"({"src": 1, "dst": 2})");
    EXPECT_FALSE(refusal.ok());
    EXPECT_TRUE(group.ShouldRetry(refusal));
  }));
  // The default type is empty now, so the name that is left out means "likes".
  EXPECT_OK(Write(R"({"src": 1, "dst": 2})"));
  EXPECT_EQ(store_->Pin()->schema().edge_types[1].count, 2);
}

TEST_F(JsonTest, NoOtherWriterComesBetweenAGroupsChecksAndItsCommit) {
  absl::Status other;
  std::jthread writer;
  ASSERT_OK(Group::Commit(*store_, [&](Group& group) {
    writer = std::jthread([&] {
      other =
          store_->Write({{InsertEdges{0, Int64s({9}), Int64s({0})}}}).status();
    });
    EXPECT_OK(AddTo(group, R"({"op": "ensure_nodes", "count": 10})"));
    EXPECT_OK(AddTo(group, R"({"src": 1, "dst": 2, "time": 5})"));
  }));
  writer.join();
  EXPECT_THAT(other, Fails(StatusCode::kInvalidArgument, "need one \"time\""));
  EXPECT_EQ(store_->Pin()->schema()[kNodes].count, 10);
}

}  // namespace
}  // namespace aethergraph
