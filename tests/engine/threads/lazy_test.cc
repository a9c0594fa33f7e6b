#include "engine/threads/lazy.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

bool Always() { return true; }

// A build that gives 7 once it is allowed to, unless it is stopped first.
struct SlowBuild {
  Lazy<int>::Build build() {
    return [this](Job& job) -> absl::StatusOr<int> {
      ++started;
      while (!may_finish) {
        AG_RETURN_IF_ERROR(job.Advance(0));
        std::this_thread::yield();
      }
      return 7;
    };
  }

  std::atomic<int> started = 0;
  std::atomic<bool> may_finish = false;
};

TEST(LazyTest, ManyCallersShareOneBuild) {
  SlowBuild slow;
  Lazy<int> lazy;
  std::latch waiting(4);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      waiting.count_down();
      EXPECT_EQ(*Must(lazy.Get(slow.build())), 7);
    });
  }
  waiting.wait();
  EXPECT_EQ(lazy.IfBuilt(), nullptr);
  slow.may_finish = true;
  callers.clear();
  EXPECT_EQ(slow.started, 1);
}

TEST(LazyTest, TheBuildOutlivesACancelledWaitAndHoldsUpNoOther) {
  SlowBuild slow;
  Lazy<int> lazy;
  EXPECT_THAT(lazy.Get(slow.build(), Always), Fails(StatusCode::kCancelled));
  EXPECT_THAT(lazy.Get(slow.build(), Always), Fails(StatusCode::kCancelled));
  EXPECT_EQ(*Must(Lazy<int>().Get([](Job&) { return 1; })), 1);
  slow.may_finish = true;
  EXPECT_EQ(*Must(lazy.Get(slow.build(), NeverCancelled)), 7);
  EXPECT_EQ(slow.started, 1);
}

TEST(LazyTest, ABuildOnTheCallersThreadEndsWithItsCallAndStartsAgain) {
  SlowBuild slow;
  Lazy<int> lazy;
  EXPECT_THAT(lazy.GetOnThisThread(slow.build(), Always),
              Fails(StatusCode::kCancelled));
  slow.may_finish = true;
  EXPECT_EQ(*Must(lazy.GetOnThisThread(slow.build(), NeverCancelled)), 7);
  EXPECT_EQ(slow.started, 2);
}

TEST(LazyTest, TheDestructorStopsTheBuild) {
  SlowBuild slow;
  EXPECT_THAT(Lazy<int>().Get(slow.build(), Always),
              Fails(StatusCode::kCancelled));
  EXPECT_EQ(slow.started, 1);
}

TEST(LazyTest, EveryErrorButALackOfMemoryIsRemembered) {
  Lazy<int> lazy;
  EXPECT_THAT(lazy.Get([](Job&) -> int { throw std::bad_alloc(); }),
              Fails(StatusCode::kResourceExhausted));
  EXPECT_THAT(lazy.Get([](Job&) { return Invalid("bad weight"); }),
              Fails(StatusCode::kInvalidArgument));
  EXPECT_THAT(lazy.Get([](Job&) { return 1; }),
              Fails(StatusCode::kInvalidArgument, "bad weight"));
}

TEST(LazyTest, AForkedChildBuildsAgain) {
  SlowBuild slow;
  Lazy<int> lazy;
  ASSERT_FALSE(lazy.Get(slow.build(), Always).ok());
  const pid_t child = fork();
  if (child == 0) _exit(*Must(lazy.Get([](Job&) { return 3; })));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 3);
}

}  // namespace
}  // namespace aethergraph
