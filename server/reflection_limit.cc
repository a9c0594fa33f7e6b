#include "server/reflection_limit.h"

#include <string_view>
#include <utility>

#include "grpcpp/server_context.h"
#include "server/quota.h"

namespace aethergraph {
namespace {

namespace hooks = grpc::experimental;

constexpr uint64_t kCallsAtOnce = 32;

// Holds a call's share of the limit for as long as the call lasts, or cancels
// the call if it got no share.
class ReflectionCall final : public hooks::Interceptor {
 public:
  ReflectionCall(hooks::ServerRpcInfo& call, Quota::Share share)
      : call_(call), share_(std::move(share)) {}

  void Intercept(hooks::InterceptorBatchMethods* methods) override {
    if (share_ == nullptr &&
        methods->QueryInterceptionHookPoint(
            hooks::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      call_.server_context()->TryCancel();
    }
    methods->Proceed();
  }

 private:
  hooks::ServerRpcInfo& call_;
  const Quota::Share share_;
};

class ReflectionLimiter final
    : public hooks::ServerInterceptorFactoryInterface {
 public:
  hooks::Interceptor* CreateServerInterceptor(
      hooks::ServerRpcInfo* call) override {
    if (call->method() == nullptr ||
        !std::string_view(call->method()).starts_with("/grpc.reflection.")) {
      return nullptr;
    }
    return new ReflectionCall(*call, calls_.Take("anyone", 1));
  }

 private:
  Quota calls_{Allowance{kCallsAtOnce, kCallsAtOnce}};
};

}  // namespace

std::unique_ptr<hooks::ServerInterceptorFactoryInterface> LimitReflection() {
  return std::make_unique<ReflectionLimiter>();
}

}  // namespace aethergraph
