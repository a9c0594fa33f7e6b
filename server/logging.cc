#include "server/logging.h"

#include <memory>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#include "absl/time/time.h"
#include "nlohmann/json.hpp"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

class JsonFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message,
              spdlog::memory_buf_t& out) override {
    const auto text = [](auto view) {
      return std::string_view(view.data(), view.size());
    };
    const nlohmann::ordered_json line = {
        {"time",
         absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ",
                          absl::FromChrono(message.time), absl::UTCTimeZone())},
        {"level", text(spdlog::level::to_string_view(message.level))},
        {"message", text(message.payload)}};
    out.append(line.dump(-1, ' ', false,
                         nlohmann::ordered_json::error_handler_t::replace));
    out.push_back('\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<JsonFormatter>();
  }
};

// gRPC logs through Abseil. This copies its errors to the daemon's log.
class AbseilErrorSink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() < absl::LogSeverity::kError) return;
    spdlog::error("{}", std::string_view(entry.text_message()));
  }
};

}  // namespace

void StartLogging(const LogOptions& options) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("aethergraphd"));
  spdlog::set_level(spdlog::level::from_str(options.level));
  if (options.format == "json") {
    spdlog::set_formatter(std::make_unique<JsonFormatter>());
  }
  static absl::NoDestructor<AbseilErrorSink> sink;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  absl::AddLogSink(sink.get());
}

}  // namespace aethergraph
