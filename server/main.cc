// The AetherGraph daemon. Once it is serving, it prints one line to stdout:
//
//   ready grpc=127.0.0.1:50051 metrics=127.0.0.1:9464
//
// Logs go to stderr. If AETHERGRAPH_PRINT_FAILURE is set, a daemon that fails
// also prints "failed: " and the reason to stdout, for the program that started
// it.

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"
#include "client/transport/secrets.h"
#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/memory/process_budget.h"
#include "engine/os/resources.h"
#include "server/address_space.h"
#include "server/flags.h"
#include "server/lifecycle.h"
#include "server/monitor.h"
#include "server/server.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

// Returns null for --metrics=off.
absl::StatusOr<std::unique_ptr<Monitor>> StartMonitor(const Flags& flags) {
  std::string address = flags.metrics;
  if (address == "off") return nullptr;
  if (address.empty()) {
    address =
        flags.server.listen.ends_with(":0") ? "127.0.0.1:0" : "127.0.0.1:9464";
  }
  AG_ASSIGN_OR_RETURN(
      const Endpoint endpoint,
      flags.server.access.ResolveListenAddress("--metrics", address));
  return Monitor::Start(endpoint);
}

bool IsReadOnly(const Flags& flags) {
  return flags.read_only || IsBareFile(flags.path);
}

absl::StatusOr<std::shared_ptr<Store>> OpenStore(const Flags& flags) {
  LiveOptions options = flags.live;
  if (!flags.index.empty()) {
    AG_ASSIGN_OR_RETURN(options.indexes, ParseIndexes(flags.index));
  }
  options.read.shard = flags.shard;
  if (IsReadOnly(flags)) {
    return Store::Load(flags.path, options.read, options.indexes,
                       options.residents);
  }
  if (!flags.shard.whole()) {
    if (flags.server.replication.follow.empty()) {
      return Invalid(
          "--shard needs --follow or --read-only: a shard takes no writes");
    }
    if (flags.shard.count > Feed::kMaxFollowers) {
      return Invalid("--shard: at most ", Feed::kMaxFollowers,
                     " shards can follow a primary");
    }
    options.keep_log_bytes = 0;  // Nobody follows a shard.
  }
  options.on_checkpoint = [](const absl::Status& status) {
    // The writes that came during the checkpoint were kept in small blocks,
    // whose pages the allocator would otherwise hold on to.
    TrimAllocator();
    if (status.ok()) spdlog::info("checkpoint: done");
  };
  options.warn = [](std::string_view message) { spdlog::error("{}", message); };
  options.on_writes_stopped = [health =
                                   flags.server.health](const absl::Status&) {
    health->MarkStopped();
  };
  const ReplicationOptions& replication = flags.server.replication;
  options.followers = replication.feed;
  options.may_follow = replication.may_follow();
  const bool is_new = !IsDataDirectory(flags.path) && !options.may_follow;
  absl::StatusOr<std::shared_ptr<Store>> store =
      Store::Open(flags.path, options);
  if (store.ok() && is_new) {
    spdlog::warn("made a new, empty graph in {}, because there was none",
                 Quote(flags.path, PATH_MAX));
  }
  if (absl::IsFailedPrecondition(store.status())) {
    return At("without --read-only", store.status());
  }
  return store;
}

// Opens the RDMA device, and asks for the exported attributes to be resident.
// This comes before opening the graph, which may take long.
absl::Status OpenRdma(Flags& flags) {
  if (flags.rdma.name.empty()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(flags.server.rdma, Device::Open(flags.rdma));
  flags.live.residents = [names =
                              flags.rdma_attributes](const std::string& name) {
    return names.empty() || std::ranges::contains(names, name);
  };
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Store>> OpenStoreTraced(const Flags& flags) {
  // The program that started the daemon may want this span in its own trace.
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

void PrintReadyLine(const Server& server, const Monitor* monitor) {
  std::cout << "ready grpc=" << server.address();
  if (monitor != nullptr) std::cout << " metrics=" << monitor->address();
  for (const auto& [name, address] : server.ingest_addresses()) {
    std::cout << ' ' << name << '=' << address;
  }
  std::cout << '\n' << std::flush;
}

void PrintFailureIfAsked(std::string_view reason) {
  if (std::getenv("AETHERGRAPH_PRINT_FAILURE") == nullptr) return;
  std::cout << "failed: " << reason << '\n' << std::flush;
}

absl::Status Run(Flags flags) try {
  Lifecycle& lifecycle =
      Lifecycle::Start(std::chrono::seconds(flags.stop_seconds));
  LowerMemoryLimit(flags.memory);
  ServerOptions& options = flags.server;
  AG_ASSIGN_OR_RETURN(
      flags.live.read,
      ReadOptions::Parse(flags.storage, flags.validation, flags.disk));
  AG_ASSIGN_OR_RETURN(options.access, AccessPolicy::Load(flags.access));
  AG_RETURN_IF_ERROR(At("the credentials for peers",
                        options.access.FillIn(options.replication.peers)));
  Credentials& etcd = options.replication.etcd;
  AG_ASSIGN_OR_RETURN(etcd.secrets,
                      At("the credentials for etcd", Secrets::Of(etcd)));
  if (!IsReadOnly(flags)) options.replication.feed = std::make_shared<Feed>();
  // A bad address is reported now, rather than after a long recovery.
  AG_RETURN_IF_ERROR(
      options.access.ResolveListenAddress("--listen", options.listen).status());
  AG_ASSIGN_OR_RETURN(const auto tracing, Tracing::Start(flags.trace));
  AG_RETURN_IF_ERROR(At("--rdma", OpenRdma(flags)));
  std::unique_ptr<Server> server;  // Outlives the monitor, which reads it.
  AG_ASSIGN_OR_RETURN(const auto monitor, StartMonitor(flags));
  AG_ASSIGN_OR_RETURN(std::shared_ptr<Store> store, OpenStoreTraced(flags));
  LimitReads(store->live() ? MemoryForChanges() : 0);
  options.path = flags.path;
  options.ingest.on_fatal = [&](const absl::Status& status) {
    lifecycle.Fail(status);
  };
  AG_ASSIGN_OR_RETURN(server, Server::Start(std::move(store), options));
  spdlog::info("serving {} on {} with {} threads", Quote(flags.path),
               server->address(), server->threads());
  if (monitor != nullptr) {
    monitor->Ready(server->metrics(), options.health);
  }
  lifecycle.Ready();
  PrintReadyLine(*server, monitor.get());
  return lifecycle.Wait();
} catch (const std::exception& error) {
  // This is std::bad_alloc, or std::system_error if a thread cannot start.
  return OverLimit("cannot start, probably for lack of memory or threads: ",
                   error.what());
}

}  // namespace
}  // namespace aethergraph

int main(int argc, char** argv) {
  CLI::App app("Serves a graph for sampling over gRPC.", "aethergraphd");
  aethergraph::Flags flags;
  aethergraph::DeclareFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const int exit_status = app.exit(error);  // It is 0 for --help.
    if (exit_status != 0) aethergraph::PrintFailureIfAsked(error.what());
    return exit_status;
  }

  aethergraph::TuneAllocator();
  std::signal(SIGPIPE, SIG_IGN);  // The reader of our output may exit.
  // A file that outgrows `ulimit -f` is then an error, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  aethergraph::StartLogging(flags.log);
  const absl::Status status = aethergraph::Run(flags);
  if (status.ok()) return EXIT_SUCCESS;
  spdlog::error("{}", status.message());
  aethergraph::PrintFailureIfAsked(status.message());
  return EXIT_FAILURE;
}
