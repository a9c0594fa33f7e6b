// The AetherGraph daemon. Once it is serving, it prints one line to stdout:
//
//   ready grpc=127.0.0.1:50051 metrics=127.0.0.1:9464
//
// Logs go to stderr.

#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <iostream>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/log/initialize.h"
#include "engine/base/status.h"
#include "server/flags.h"
#include "server/server.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

std::string MetricsAddress(const ServerOptions& given) {
  if (given.metrics == "off") return "";
  if (!given.metrics.empty()) return given.metrics;
  return given.listen.ends_with(":0") ? "127.0.0.1:0" : "127.0.0.1:9464";
}

absl::StatusOr<std::shared_ptr<Store>> OpenStore(const Flags& flags) {
  LiveOptions options = flags.live;
  if (!flags.index.empty()) {
    AG_ASSIGN_OR_RETURN(options.indexes, ParseIndexes(flags.index));
  }
  if (flags.read_only || IsBareFile(flags.path)) {
    return Store::Load(flags.path, options.read, options.indexes,
                       options.residents);
  }
  options.on_checkpoint = [](const absl::Status& status) {
    // The writes that came meanwhile were kept in small blocks, whose pages
    // the allocator would otherwise hold on to.
    malloc_trim(0);
    if (status.ok()) spdlog::info("checkpoint: done");
  };
  options.warn = [](std::string_view message) { spdlog::error("{}", message); };
  absl::StatusOr<std::shared_ptr<Store>> store =
      Store::Open(flags.path, options);
  if (absl::IsFailedPrecondition(store.status())) {
    return At("without --read-only", store.status());
  }
  return store;
}

// Before the graph is opened, which then takes a while.
absl::Status OpenRdma(Flags& flags) {
  if (flags.rdma.name.empty()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(flags.server.rdma, Device::Open(flags.rdma));
  flags.live.residents = [names =
                              flags.rdma_attributes](const std::string& name) {
    return names.empty() || std::ranges::contains(names, name);
  };
  return absl::OkStatus();
}

absl::Status Run(Flags flags) {
  // Blocked before any thread starts, so that only sigwait receives them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  AG_ASSIGN_OR_RETURN(
      flags.live.read,
      ReadOptions::Parse(flags.storage, flags.validation, flags.disk));
  AG_RETURN_IF_ERROR(At("--rdma", OpenRdma(flags)));
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Store> store, OpenStore(flags));
  flags.server.disk = flags.live.read.disk;
  if (const absl::Status why = flags.server.disk->unavailable(); !why.ok()) {
    spdlog::warn("features are read by mmap, because {}", why.message());
  }
  flags.server.metrics = MetricsAddress(flags.server);
  std::promise<absl::Status> fatal;
  flags.server.ingest.on_fatal = [&](const absl::Status& status) {
    fatal.set_value(status);
    kill(getpid(), SIGTERM);
  };
  AG_ASSIGN_OR_RETURN(const auto server, Server::Start(store, flags.server));
  spdlog::info("serving {} on {} with {} threads", Quote(flags.path),
               server->address(), server->threads());
  std::cout << "ready grpc=" << server->address();
  if (!server->metrics_address().empty()) {
    std::cout << " metrics=" << server->metrics_address();
  }
  for (const auto& [name, address] : server->ingest().addresses()) {
    std::cout << ' ' << name << '=' << address;
  }
  std::cout << '\n' << std::flush;

  int received = 0;
  sigwait(&stop_signals, &received);
  if (std::future<absl::Status> failure = fatal.get_future();
      failure.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    return failure.get();
  }
  spdlog::info("stopping on signal {}", received);
  return absl::OkStatus();
}

}  // namespace
}  // namespace aethergraph

int main(int argc, char** argv) {
  CLI::App app("Serves a graph for sampling over gRPC.", "aethergraphd");
  aethergraph::Flags flags;
  aethergraph::Declare(app, flags);
  CLI11_PARSE(app, argc, argv);

  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads our output may leave.
  absl::InitializeLog();
  spdlog::set_default_logger(spdlog::stderr_color_mt("aethergraphd"));
  spdlog::set_level(spdlog::level::from_str(flags.log_level));
  const absl::Status status = aethergraph::Run(flags);
  if (!status.ok()) spdlog::error("{}", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
