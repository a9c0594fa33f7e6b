#include "server/flags.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace aethergraph {
namespace {

// Reads --config. CLI11's own reader would take a byte-order mark as part of a
// key, and a lone CR as part of a line. Its errors would also print the secrets
// of a token file that was passed by mistake.
class FlatToml final : public CLI::ConfigTOML {
 public:
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    constexpr size_t kMaxBytes = size_t{1} << 20;
    std::string text(kMaxBytes + 1, '\0');
    text.resize(input.read(text.data(), std::ssize(text)).gcount());
    if (text.size() > kMaxBytes) {
      throw CLI::FileError("--config is larger than 1 MiB");
    }
    if (text.contains('\0')) throw CLI::FileError("--config is not UTF-8 text");
    std::istringstream lines(absl::StrReplaceAll(
        absl::StripPrefix(text, "\ufeff"), {{"\r\n", "\n"}, {"\r", "\n"}}));
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(lines);
    const bool has_sections = std::ranges::any_of(
        items,
        [](const CLI::ConfigItem& item) { return !item.parents.empty(); });
    // A token in base64 may end in "=", but then no value follows.
    const bool has_values =
        std::ranges::adjacent_find(text, [](char a, char b) {
          return a == '=' && b != '=' && b != '\n' && b != '\r';
        }) != text.end();
    if (has_sections || (!items.empty() && !has_values)) {
      throw CLI::FileError(
          "--config takes lines of flag = value, without sections");
    }
    return items;
  }
};

void DeclareAccess(CLI::App& app, AccessOptions& access) {
  CLI::App& group = *app.add_option_group("Security");
  CLI::Option* const certificate =
      group.add_option("--tls-cert", access.tls_cert,
                       "The daemon's certificate and its chain, as PEM");
  certificate->needs(
      group.add_option("--tls-key", access.tls_key, "Its private key")
          ->needs(certificate));
  group
      .add_option(
          "--tls-client-ca", access.tls_client_ca,
          "Admit only clients with a certificate from these authorities")
      ->needs(certificate);
  CLI::Option* const tokens =
      group.add_option("--token-file", access.token_file,
                       "Lines of \"read TOKEN\" and \"write TOKEN\"");
  // An empty name is refused. Otherwise `--token-file "$UNSET"` would let
  // everyone in.
  for (CLI::Option* const file : group.get_options()) {
    file->check([](const std::string& name) {
      return std::string(name.empty() ? "needs the name of a file" : "");
    });
  }
  group
      .add_flag("--token-for-all", access.token_for_all,
                "Ask for a token for gRPC's health checks and reflection too")
      ->needs(tokens);
  group.add_flag("--insecure", access.insecure,
                 "Allow addresses beyond loopback without those");
}

void DeclareLimits(CLI::App& app, Limits& limits) {
  CLI::App& group = *app.add_option_group(
      "Limits, where a client is a token, or else a certificate, or else a "
      "connection");
  const CLI::AsSizeValue size(/*kb_is_1000=*/false);
  const CLI::Range positive(1, INT_MAX, "POSITIVE");
  group.add_option("--max-seeds", limits.seeds, "Of a batch")->check(positive);
  group.add_option("--max-reply", limits.reply_bytes, "The largest reply")
      ->transform(size)
      ->default_str("4G");
  group.add_option("--max-connections", limits.connections)->check(positive);
  const auto allowance = [&](const char* name, Allowance& limit,
                             const char* help) {
    return group.add_option_function<uint64_t>(
        name, [&limit](uint64_t most) { limit = {most, most}; }, help);
  };
  allowance("--client-calls", limits.client_calls,
            "Calls that a client may have open; its others wait [512, and 128 "
            "a connection]")
      ->check(positive);
  allowance("--client-pins", limits.client_pins,
            "Snapshots that a client may hold [3072, and 1024 a connection]")
      ->check(positive);
  allowance("--client-memory", limits.client_bytes,
            "Replies that a client may leave unread [32G, and 4G a connection]")
      ->transform(size);
}

void DeclareObserving(CLI::App& app, Flags& flags) {
  CLI::App& group = *app.add_option_group("Metrics, logs and traces");
  group.add_option(
      "--metrics", flags.metrics,
      "HOST:PORT for /metrics, /livez, /readyz and /writez, or off "
      "[127.0.0.1:9464, or a free port if --listen picks one]");
  group.add_option("--log-level", flags.log.level)
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  group.add_option("--log-format", flags.log.format)
      ->check(CLI::IsMember({"text", "json"}));
  CLI::Option* const otlp = group.add_option(
      "--otlp", flags.trace.collector, "HOST:PORT to send spans to, by gRPC");
  group.add_flag("--otlp-tls", flags.trace.tls, "Send them over TLS")
      ->needs(otlp);
  group
      .add_option("--trace-ratio", flags.trace.ratio,
                  "The share to keep of traces that start in the daemon")
      ->check(CLI::Range(0.0, 1.0))
      ->needs(otlp);
}

void DeclareIngest(CLI::App& app, IngestOptions& ingest) {
  CLI::App& group = *app.add_option_group("Streams of events");
  group
      .add_option_function<std::string>(
          "--event-ids",
          [&](const std::string& ids) {
            ingest.event_ids =
                ids == "own" ? EventIds::kOwn : EventIds::kExternal;
          },
          "What the ids in events are, unless an event says [own]")
      ->check(CLI::IsMember({"own", "external"}));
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

void DeclareRetention(CLI::App& app, RetentionOptions& retention) {
  CLI::App& group = *app.add_option_group("Expiry");
  CLI::Option* const unit =
      group
          .add_option_function<std::string>(
              "--time-unit",
              [&](const std::string& name) {
                absl::ParseDuration("1" + name, &retention.time_unit);
              },
              "What the times of edges count, since 1970")
          ->check(CLI::IsMember({"s", "ms", "us", "ns"}));
  group
      .add_option("--retain", retention.rules,
                  "RELATION=AGE, such as rates=90d: delete older edges; may be "
                  "repeated")
      ->allow_extra_args(false)
      ->default_str("")
      ->needs(unit);
}

// `party` is whom the daemon calls, and starts the name of each flag.
void DeclareTls(CLI::App& group, const std::string& party, Credentials& tls,
                const std::string& default_authorities) {
  group.add_option("--" + party + "-tls-ca", tls.tls_ca,
                   "The authorities that its certificate must come from" +
                       default_authorities);
  group.add_option("--" + party + "-tls-cert", tls.tls_cert,
                   "The certificate to show to it");
  group.add_option("--" + party + "-tls-key", tls.tls_key, "Its private key");
  group.add_option("--" + party + "-server-name", tls.server_name,
                   "The name in its certificate, if not that of its address");
}

void DeclareReplication(CLI::App& app, Flags& flags) {
  ReplicationOptions& options = flags.server.replication;
  CLI::App& group = *app.add_option_group("Followers and clusters");
  const auto given = [](const std::string& value) {
    return std::string(value.empty() ? "needs an address" : "");
  };
  CLI::Option* const follow =
      group
          .add_option("--follow", options.follow,
                      "HOST:PORT of the primary to copy, or a list with commas")
          ->check(given);
  group
      .add_option("--cluster", options.cluster,
                  "ETCD_HOST:PORT/NAME: elect a primary with the other members")
      ->check(given)
      ->excludes(follow);
  group
      .add_option_function<std::string>(
          "--shard",
          [&flags](const std::string& text) {
            const absl::StatusOr<Shard> shard = Shard::Parse(text);
            if (!shard.ok()) {
              throw CLI::ValidationError("--shard",
                                         std::string(shard.status().message()));
            }
            flags.shard = *shard;
          },
          "I/N: hold only the rows of nodes whose id leaves I when divided by "
          "N; needs --follow or --read-only")
      ->excludes("--cluster");
  group.add_option(
      "--advertise", options.advertise,
      "HOST:PORT at which other daemons reach this one [--listen]");
  const auto seconds = [&](const char* name, std::chrono::seconds& time,
                           const char* help, int least) {
    group
        .add_option_function<int>(
            name, [&time](int count) { time = std::chrono::seconds(count); },
            help)
        ->check(CLI::Range(least, 86400));
  };
  seconds("--cluster-lease", options.lease,
          "Seconds after which a silent primary is replaced [3]", 2);
  seconds("--max-lag", options.max_lag,
          "Seconds that a follower may be behind and still be ready [30]", 1);
  group
      .add_option("--keep-log", flags.live.keep_log_bytes,
                  "Old log to keep for followers that are behind")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
      ->default_str("1G");
  CLI::App& peers = *app.add_option_group("Calling another daemon");
  peers.add_option("--peer-token-file", options.peers.token_file,
                   "Holds the token to send [one of --token-file]");
  DeclareTls(peers, "peer", options.peers, " [--tls-client-ca]");
  DeclareTls(*app.add_option_group("Calling etcd"), "etcd", options.etcd, "");
}

void DeclareRdma(CLI::App& app, Flags& flags) {
  CLI::App& group = *app.add_option_group("RDMA");
  CLI::Option* const rdma = group.add_option(
      "--rdma", flags.rdma.name,
      "The device by which clients may read node attributes, or auto");
  group
      .add_option("--rdma-attribute", flags.rdma_attributes,
                  "One to export; may be repeated [all]")
      ->allow_extra_args(false)
      ->default_str("")
      ->needs(rdma);
  group
      .add_option("--rdma-port", flags.rdma.port, "[the first that is active]")
      ->needs(rdma);
  group
      .add_option("--rdma-gid-index", flags.rdma.gid_index,
                  "[the first for RoCE v2 over IPv4, if there is one]")
      ->needs(rdma);
  group.add_option("--rdma-mtu", flags.rdma.mtu, "In bytes [the port's]")
      ->needs(rdma);
  group
      .add_option(
          "--rdma-traffic-class", flags.rdma.priority.traffic_class,
          "Of the packets with the rows; on RoCE v2, four times the DSCP")
      ->needs(rdma);
  group
      .add_option("--rdma-service-level", flags.rdma.priority.service_level,
                  "Of the same packets, from 0 to 15")
      ->needs(rdma);
  group
      .add_flag_callback(
          "--rdma-strict-ordering",
          [&flags] { flags.rdma.relaxed_ordering = false; },
          "Turn PCIe relaxed ordering off")
      ->needs(rdma);
}

}  // namespace

void DeclareFlags(CLI::App& app, Flags& flags) {
  ServerOptions& server = flags.server;
  const CLI::AsSizeValue size(/*kb_is_1000=*/false);
  app.option_defaults()->always_capture_default();
  app.set_config("--config", "",
                 "A TOML file of these flags, without their dashes");
  app.config_formatter(std::make_shared<FlatToml>());
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.add_option("PATH,--path", flags.path,
                 "A data directory, new or not, or a .bin file")
      ->required();
  app.add_option("--listen", server.listen,
                 "HOST:PORT for gRPC; port 0 picks a free one");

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
  app.add_option("--memory", flags.memory,
                 "The most memory to use, apart from mapped files [the control "
                 "group's limit, or all]")
      ->transform(size)
      ->check(CLI::Range(uint64_t{64} << 20, UINT64_MAX).description(""))
      ->default_str("");
  app.add_option("--pool-size", server.pool_bytes,
                 "Memory kept for replies: for all TCP clients, and for each "
                 "shared-memory client [4G, or less under ulimit -v]")
      ->transform(size)
      ->check(CLI::Range(size_t{4096}, size_t{1} << 40).description(""))
      ->default_str("");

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
  app.add_option("--stop-seconds", flags.stop_seconds,
                 "How long after SIGTERM it exits, at the latest")
      ->check(CLI::Range(1, 86400));
  DeclareAccess(app, flags.access);
  DeclareLimits(app, server.limits);
  DeclareObserving(app, flags);
  DeclareIngest(app, server.ingest);
  DeclareRetention(app, server.retention);
  DeclareReplication(app, flags);
  DeclareRdma(app, flags);
}

}  // namespace aethergraph
