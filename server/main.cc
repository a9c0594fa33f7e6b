// The AetherGraph daemon. Once it is serving, it prints one line to stdout:
//
//   ready grpc=127.0.0.1:50051 metrics=127.0.0.1:9464
//
// Logs go to stderr.

#include <malloc.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <iostream>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/log/initialize.h"
#include "engine/base/status.h"
#include "server/server.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

struct Flags {
  std::string path;
  std::string storage = "auto";
  std::string validation = "auto";
  std::string log_level = "info";
  std::string index;
  bool read_only = false;
  DiskOptions disk;
  LiveOptions live;
  ServerOptions server;
};

void DeclareIngest(CLI::App& app, IngestOptions& ingest) {
  CLI::App& group = *app.add_option_group("Streams of events");
  group.add_option("--udp", ingest.udp, "HOST:PORT to take datagrams on");
  CLI::Option* const xdp = group.add_option(
      "--xdp", ingest.xdp, "INTERFACE:PORT to take them on by AF_XDP");
  group
      .add_flag("--xdp-busy-poll", ingest.busy_poll,
                "Spin on a core for each queue")
      ->needs(xdp);
  group.add_option("--datagram-key-file", ingest.key_file,
                   "Holds the secret that datagrams must be signed with");
  group
      .add_option("--ingest-buffer", ingest.buffer_bytes,
                  "Memory for the waiting datagrams of each queue")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
      ->check(CLI::Range(size_t{1} << 20, size_t{1} << 30).description(""))
      ->default_str("16M");
  CLI::Option* const kafka =
      group.add_option("--kafka", ingest.kafka, "BROKERS/TOPIC to read");
  group
      .add_option("--kafka-option", ingest.kafka_options,
                  "KEY=VALUE for librdkafka; may be repeated")
      ->allow_extra_args(false)
      ->default_str("")
      ->needs(kafka);
  group
      .add_option(
          "--kafka-config", ingest.kafka_config,
          "A file of such settings, which keeps passwords off the command line")
      ->needs(kafka);
  group
      .add_option_function<std::string>(
          "--kafka-on-error",
          [&](const std::string& action) {
            ingest.stop_at_bad_message = action == "stop";
          },
          "What to do at a bad message [skip]")
      ->check(CLI::IsMember({"skip", "stop"}))
      ->needs(kafka);
}

void Declare(CLI::App& app, Flags& flags) {
  ServerOptions& server = flags.server;
  const CLI::AsSizeValue size(/*kb_is_1000=*/false);
  app.option_defaults()->always_capture_default();
  app.add_option("PATH", flags.path,
                 "A data directory, new or not, or a .bin file")
      ->required();
  app.add_option("--listen", server.listen,
                 "HOST:PORT for gRPC; port 0 picks a free one");
  app.add_option("--metrics", server.metrics,
                 "HOST:PORT for /metrics, or off [127.0.0.1:9464, or a free "
                 "port if --listen picks one]");
  app.add_flag("--insecure", server.insecure,
               "Allow addresses beyond loopback, in plain text");
  app.add_flag("--read-only", flags.read_only,
               "Refuse writes, and never change PATH");
  app.add_option("--index", flags.index,
                 "The directions to keep: in, out or both [those stored]");
  app.add_option(
         "--checkpoint-size", flags.live.checkpoint_bytes,
         "Checkpoint when the log outgrows this and an eighth of the graph")
      ->transform(size)
      ->default_str("32M");
  app.add_option_function<int>(
         "--lease-seconds",
         [&](int seconds) {
           server.lease_term = std::chrono::seconds(seconds);
         },
         "How long a silent client's snapshot stays pinned [15]")
      ->check(CLI::Range(1, 86400));
  app.add_option(
         "--threads", server.threads,
         "Calls that may compute at once [one a core, or two with io_uring]")
      ->default_str("")
      ->check(CLI::Range(1, 4096));
  app.add_option("--queue", server.queue_length,
                 "Calls that may wait for their turn")
      ->check(CLI::Range(0, 4096));
  app.add_option("--pool-size", server.pool_bytes,
                 "Memory kept for replies: for all TCP clients, and for each "
                 "shared-memory client")
      ->transform(size)
      ->check(CLI::Range(size_t{4096}, size_t{1} << 40).description(""))
      ->default_str("4G");
  app.add_option("--max-reply", server.max_reply_bytes, "The largest reply")
      ->transform(size)
      ->default_str("4G");
  app.add_option("--storage", flags.storage, "auto, mmap, memory or io_uring");
  app.add_option_function<uint64_t>(
         "--cache-size",
         [&](uint64_t bytes) { flags.disk.cache_bytes = bytes; },
         "Memory for the hot rows of features on disk [1G]")
      ->transform(size);
  app.add_flag("--sqpoll", flags.disk.sqpoll,
               "Have kernel threads submit the reads of io_uring");
  app.add_option("--validation", flags.validation,
                 "auto, header_only, offsets_only or full");
  app.add_option("--log-level", flags.log_level)
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  DeclareIngest(app, server.ingest);
}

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
    return Store::Load(flags.path, options.read, options.indexes);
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
