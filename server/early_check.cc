#include "server/early_check.h"

#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "proto/wire.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

// The only call for writers whose one request is large. The Gate refuses the
// others to a reader, and does so before it reads from a stream.
constexpr std::string_view kWrite = "/aethergraph.v1.GraphService/Write";

bool IsHealthOrReflection(std::string_view path) {
  return path.starts_with("/grpc.health.") ||
         path.starts_with("/grpc.reflection.");
}

// Returns the name of the method at `path`, such as "Write". A name that the
// caller made up must not become a metric's label.
std::string MethodAt(std::string_view path) {
  const google::protobuf::MethodDescriptor* const method =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
          absl::StrReplaceAll(absl::StripPrefix(path, "/"), {{"/", "."}}));
  return method != nullptr ? std::string(method->name()) : "other";
}

class EarlyCheck final : public grpc::AuthMetadataProcessor {
 public:
  EarlyCheck(const AccessPolicy& access, Metrics& metrics)
      : access_(access), metrics_(metrics) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& headers, grpc::AuthContext*,
                       OutputMetadata*, OutputMetadata*) override {
    const auto header = [&](const char* name) -> std::string_view {
      const auto found = headers.find(name);
      if (found == headers.end()) return "";
      return {found->second.data(), found->second.size()};
    };
    const std::string_view path = header(":path");
    if (IsHealthOrReflection(path) && !access_.token_for_all()) {
      return grpc::Status::OK;
    }
    const absl::Status status = access_.Check(
        header(kAuthorization), path == kWrite ? Right::kWrite : Right::kRead);
    if (status.ok()) return grpc::Status::OK;
    const std::string method = MethodAt(path);
    metrics_.CountCall(method, status, /*time=*/{});
    spdlog::debug("{}: {}", method, status.message());
    return wire::Encode(status);
  }

 private:
  const AccessPolicy& access_;
  Metrics& metrics_;
};

}  // namespace

std::shared_ptr<grpc::AuthMetadataProcessor> CheckTokensEarly(
    const AccessPolicy& access, Metrics& metrics) {
  return std::make_shared<EarlyCheck>(access, metrics);
}

}  // namespace aethergraph
