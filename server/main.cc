// The AetherGraph daemon. Once it is serving, it prints one line to stdout:
//
//   ready grpc=127.0.0.1:50051 metrics=127.0.0.1:9464
//
// Logs go to stderr.

#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>

#include "CLI/CLI.hpp"
#include "engine/base/status.h"
#include "server/flags.h"
#include "server/lifecycle.h"
#include "server/monitor.h"
#include "server/server.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

// Null if it is off.
absl::StatusOr<std::unique_ptr<Monitor>> StartMonitor(const Flags& flags) {
  std::string address = flags.metrics;
  if (address == "off") return nullptr;
  if (address.empty()) {
    address =
        flags.server.listen.ends_with(":0") ? "127.0.0.1:0" : "127.0.0.1:9464";
  }
  AG_ASSIGN_OR_RETURN(const Endpoint endpoint,
                      flags.server.access.Listenable("--metrics", address));
  return Monitor::Start(endpoint);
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

absl::StatusOr<std::shared_ptr<Store>> Load(const Flags& flags) {
  // Whoever started the daemon may want this in its own trace.
  const char* const parent = std::getenv("TRACEPARENT");
  Span span("load", parent != nullptr ? parent : "", /*is_call=*/false);
  absl::StatusOr<std::shared_ptr<Store>> store = OpenStore(flags);
  span.Record(store.status());
  if (store.ok()) span.Set("aethergraph.epoch", (*store)->Pin()->epoch());
  if (const absl::Status why = flags.live.read.disk->unavailable(); !why.ok()) {
    spdlog::warn("features are read by mmap, because {}", why.message());
  }
  return store;
}

void Announce(const Server& server, const Monitor* monitor) {
  std::cout << "ready grpc=" << server.address();
  if (monitor != nullptr) std::cout << " metrics=" << monitor->address();
  for (const auto& [name, address] : server.ingest().addresses()) {
    std::cout << ' ' << name << '=' << address;
  }
  std::cout << '\n' << std::flush;
}

absl::Status Run(Flags flags) {
  Lifecycle& lifecycle =
      Lifecycle::Start(std::chrono::seconds(flags.stop_seconds));
  ServerOptions& options = flags.server;
  AG_ASSIGN_OR_RETURN(
      flags.live.read,
      ReadOptions::Parse(flags.storage, flags.validation, flags.disk));
  AG_ASSIGN_OR_RETURN(options.access, AccessPolicy::Load(flags.access));
  // Ahead of a recovery that may be long.
  AG_RETURN_IF_ERROR(
      options.access.Listenable("--listen", options.listen).status());
  AG_ASSIGN_OR_RETURN(const auto tracing, Tracing::Start(flags.trace));
  AG_RETURN_IF_ERROR(At("--rdma", OpenRdma(flags)));
  std::unique_ptr<Server> server;  // Outlives the monitor, which reads it.
  AG_ASSIGN_OR_RETURN(const auto monitor, StartMonitor(flags));
  AG_ASSIGN_OR_RETURN(std::shared_ptr<Store> store, Load(flags));
  options.path = flags.path;
  options.ingest.on_fatal = [&](const absl::Status& status) {
    lifecycle.Fail(status);
  };
  AG_ASSIGN_OR_RETURN(server, Server::Start(std::move(store), options));
  spdlog::info("serving {} on {} with {} threads", Quote(flags.path),
               server->address(), server->threads());
  if (monitor != nullptr) monitor->Ready(server->metrics());
  lifecycle.Ready();
  Announce(*server, monitor.get());
  return lifecycle.Wait();
}

}  // namespace
}  // namespace aethergraph

int main(int argc, char** argv) {
  CLI::App app("Serves a graph for sampling over gRPC.", "aethergraphd");
  aethergraph::Flags flags;
  aethergraph::Declare(app, flags);
  CLI11_PARSE(app, argc, argv);

  // Left to itself, the allocator raises these as it meets large blocks, until
  // each thread's heap may keep 64 MiB that even malloc_trim does not free.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 20);
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads our output may leave.
  aethergraph::StartLogging(flags.log);
  const absl::Status status = aethergraph::Run(flags);
  if (!status.ok()) spdlog::error("{}", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
