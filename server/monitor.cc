#include "server/monitor.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <semaphore>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "engine/base/status.h"
#include "httplib.h"
#include "telemetry/process_metrics.h"

namespace aethergraph {
namespace {

// Runs requests on up to 16 threads, so that a few silent connections do not
// fail a probe. Without memory or threads, a request fails but the daemon
// lives.
class Workers final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> request) override try {
    const auto started = std::make_shared<std::binary_semaphore>(0);
    const bool queued =
        pool_.enqueue([this, started, request = std::move(request)] {
          ++busy_;
          const absl::Cleanup done = [this] { --busy_; };
          started->release();
          try {
            request();
          } catch (const std::exception&) {
            return;
          }
        });
    // The pool adds a thread only if none is idle. Without this wait, a burst
    // of connections would all queue for one thread that has not woken yet.
    if (queued && busy_ < kThreads) {
      std::ignore = started->try_acquire_for(std::chrono::milliseconds(200));
    }
    return queued;
  } catch (const std::exception&) {
    return true;  // The pool queues a request before it adds a thread.
  }
  void shutdown() override { pool_.shutdown(); }

 private:
  static constexpr size_t kThreads = 16;

  std::atomic<size_t> busy_ = 0;
  httplib::ThreadPool pool_{/*n=*/1, /*max_n=*/kThreads, /*mqr=*/256};
};

class HttpMonitor final : public Monitor {
 public:
  explicit HttpMonitor(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  ~HttpMonitor() override { server_.stop(); }

  absl::Status Start() {
    // The default is SO_REUSEPORT, with which two daemons would share a port.
    server_.set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    constexpr int kPatienceSeconds = 2;
    server_.set_keep_alive_max_count(1)
        .set_keep_alive_timeout(kPatienceSeconds)
        .set_read_timeout(kPatienceSeconds)
        .set_write_timeout(kPatienceSeconds)
        .set_payload_max_length(0);
    server_.set_pre_routing_handler(
        [this](const httplib::Request& request, httplib::Response& response) {
          Answer(request.path, response);
          return httplib::Server::HandlerResponse::Handled;
        });
    server_.new_task_queue = [] { return new Workers; };
    const int port =
        endpoint_.port == 0 ? server_.bind_to_any_port(endpoint_.host)
        : server_.bind_to_port(endpoint_.host, endpoint_.port) ? endpoint_.port
                                                               : -1;
    if (port < 0) return CannotListen("--metrics", endpoint_);
    endpoint_.port = port;
    listener_ = std::jthread([this] {
      try {
        server_.listen_after_bind();
      } catch (const std::exception&) {
        server_.decommission();
      }
    });
    server_.wait_until_ready();
    return server_.is_running() ? absl::OkStatus() : OutOfMemory();
  }

  void Ready(std::shared_ptr<prometheus::Collectable> metrics,
             std::shared_ptr<Health> health) override {
    metrics_ = std::move(metrics);
    health_ = std::move(health);
    serving_ = true;
  }

  std::string address() const override { return endpoint_.ToString(); }

 private:
  void Answer(const std::string& path, httplib::Response& response) const {
    const bool serving = serving_;
    std::string page;
    if (path == "/livez" || path == "/metrics") {
      response.status = httplib::OK_200;
      if (serving && path == "/metrics") page = ToText(metrics_->Collect());
    } else if (serving && path == "/readyz") {
      response.status =
          health_->ready() ? httplib::OK_200 : httplib::ServiceUnavailable_503;
      page = ToText(health_->Collect());
    } else if (serving && path == "/writez") {
      // The first release answered 401, and probes may depend on that.
      response.status =
          health_->writable() ? httplib::OK_200 : httplib::Unauthorized_401;
      page = ToText(health_->Collect());
    } else {
      response.status = httplib::NotFound_404;
    }
    response.set_content(page, "text/plain; charset=utf-8");
  }

  Endpoint endpoint_;
  // These two are set once, before `serving_`.
  std::shared_ptr<prometheus::Collectable> metrics_;
  std::shared_ptr<Health> health_;
  std::atomic<bool> serving_ = false;
  httplib::Server server_;
  std::jthread listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Start(
    const Endpoint& endpoint) {
  auto monitor = std::make_unique<HttpMonitor>(endpoint);
  AG_RETURN_IF_ERROR(monitor->Start());
  return monitor;
}

}  // namespace aethergraph
