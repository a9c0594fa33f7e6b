#include "server/gate.h"

#include <new>

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(GateTest, AHandlerThatRunsOutOfMemoryAnswersResourceExhausted) {
  const TempDir temp;
  const std::shared_ptr<Store> store = Must(Store::Open(temp / "graph"));
  const WorkSlots slots(1, 1);
  const Health health;
  Metrics metrics(*store, slots, slots, health);
  const AccessPolicy access;
  Callers callers(access, 1, 1);
  const grpc::Status status =
      Gate(callers, metrics)
          .Pass(grpc::ServerContext(), "Sample", Right::kRead,
                []() -> absl::Status { throw std::bad_alloc(); });
  EXPECT_EQ(status.error_code(), grpc::StatusCode::RESOURCE_EXHAUSTED);
}

}  // namespace
}  // namespace aethergraph
