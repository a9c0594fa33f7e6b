#include "server/ingest/ingest.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "engine/base/status.h"
#include "engine/os/process.h"
#include "server/ingest/datagram_ingest.h"
#include "server/ingest/kafka_ingest.h"
#include "spdlog/spdlog.h"
#include "xdp/filter.h"
#include "xdp/filter_abi.h"
#include "xdp/socket_receiver.h"
#include "xdp/xdp_receiver.h"

namespace aethergraph {
namespace {

absl::StatusOr<DatagramKey> KeyOf(const IngestOptions& options) {
  if (options.key_file.empty()) return DatagramKey();
  return At("--datagram-key-file", DatagramKey::Read(options.key_file));
}

// Datagrams must be signed, unless their senders are `trusted`.
absl::Status CheckAllowed(const IngestOptions& options, bool trusted,
                          std::string_view address) {
  if (trusted || !options.key_file.empty()) return absl::OkStatus();
  return Invalid(Quote(address),
                 " is beyond loopback, where anyone could write the graph; "
                 "pass --datagram-key-file, or --insecure to allow that");
}

absl::StatusOr<Endpoint> UdpEndpointOf(const IngestOptions& options,
                                       bool insecure) {
  AG_ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Resolve(options.udp));
  AG_RETURN_IF_ERROR(
      CheckAllowed(options, insecure || endpoint.loopback, options.udp));
  return endpoint;
}

absl::StatusOr<KafkaSettings> KafkaSettingsOf(const IngestOptions& options) {
  AG_ASSIGN_OR_RETURN(KafkaSettings settings,
                      KafkaSettings::Parse(options.kafka));
  if (!options.kafka_config.empty()) {
    AG_RETURN_IF_ERROR(settings.Read(options.kafka_config));
  }
  for (const std::string& option : options.kafka_options) {
    AG_RETURN_IF_ERROR(At("--kafka-option", settings.Set(option)));
  }
  return settings;
}

absl::Status CheckKafka(const IngestOptions& options) {
  AG_ASSIGN_OR_RETURN(const KafkaSettings settings, KafkaSettingsOf(options));
  AG_RETURN_IF_ERROR(settings.Reset().status());
  return KafkaTopic::Open(settings).status();
}

class RunningIngest final : public Ingest {
 public:
  RunningIngest(Store& store, prometheus::Registry& registry,
                IngestOptions options, bool insecure)
      : store_(store),
        registry_(registry),
        options_(std::move(options)),
        insecure_(insecure) {}

  absl::Status Start() {
    AG_ASSIGN_OR_RETURN(const DatagramKey key, KeyOf(options_));
    if (!options_.udp.empty()) AG_RETURN_IF_ERROR(At("--udp", OpenUdp()));
    if (!options_.xdp.empty()) AG_RETURN_IF_ERROR(At("--xdp", OpenXdp()));
    if (!options_.kafka.empty()) {
      AG_RETURN_IF_ERROR(At("--kafka", StartKafka()));
    }
    if (!queues_.empty()) {
      datagrams_.emplace(store_, key, std::move(queues_), event_ids());
    }
    return absl::OkStatus();
  }

  std::map<std::string, std::string> addresses() const override {
    return addresses_;
  }

 private:
  EventIds event_ids() const {
    return options_.event_ids.value_or(EventIds::kOwn);
  }

  absl::Status AddSocket(UdpSocket socket, IngestMetrics& metrics) {
    AG_ASSIGN_OR_RETURN(std::unique_ptr<Receiver> receiver,
                        ReceiveFrom(std::move(socket), options_.buffer_bytes));
    queues_.push_back({std::move(receiver), &metrics, "socket"});
    return absl::OkStatus();
  }

  absl::Status OpenUdp() {
    AG_ASSIGN_OR_RETURN(const Endpoint endpoint,
                        UdpEndpointOf(options_, insecure_));
    AG_ASSIGN_OR_RETURN(UdpSocket socket, UdpSocket::Bind(endpoint));
    addresses_["udp"] = socket.endpoint.ToString();
    return AddSocket(std::move(socket),
                     metrics_.emplace_back(registry_, "udp"));
  }

  absl::Status OpenXdp() {
    const std::string& address = options_.xdp;
    const size_t colon = address.rfind(':');
    uint32_t port = 0;
    if (colon == std::string::npos ||
        !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
        port > UINT16_MAX) {
      return Invalid(Quote(address),
                     " is not INTERFACE:PORT, such as eth0:7000");
    }
    AG_ASSIGN_OR_RETURN(const Interface interface,
                        Interface::Find(address.substr(0, colon)));
    AG_RETURN_IF_ERROR(
        CheckAllowed(options_, insecure_ || interface.loopback, address));
    AG_RETURN_IF_ERROR(CheckXdpAllowed());

    // An ordinary socket receives the datagrams that the XDP filter passes on
    // to the kernel. It also keeps other programs from binding the port.
    AG_ASSIGN_OR_RETURN(
        UdpSocket socket,
        UdpSocket::Bind({interface.has_ipv6() ? "::" : "0.0.0.0",
                         static_cast<uint16_t>(port)},
                        interface.name));
    const uint16_t bound = socket.endpoint.port;
    addresses_["xdp"] = absl::StrCat(interface.name, ":", bound);
    IngestMetrics& metrics = metrics_.emplace_back(registry_, "xdp");
    AG_RETURN_IF_ERROR(AddSocket(std::move(socket), metrics));
    AG_ASSIGN_OR_RETURN(Filter filter, Filter::Attach(interface, bound));
    return AddQueues(interface, filter_.emplace(std::move(filter)), metrics);
  }

  absl::Status AddQueues(const Interface& interface, const Filter& filter,
                         IngestMetrics& metrics) {
    if (interface.queues > kMaxXdpQueues) {
      return OverLimit(interface.name, " has ", interface.queues,
                       " queues, and AF_XDP takes at most ", int{kMaxXdpQueues},
                       ": set fewer with `ethtool -L`");
    }
    const std::vector<int> cores = AllowedCores();
    for (uint32_t queue = 0; queue < interface.queues; ++queue) {
      AG_ASSIGN_OR_RETURN(
          std::unique_ptr<XdpReceiver> receiver,
          XdpReceiver::Open(interface, queue, filter,
                            {options_.buffer_bytes, options_.busy_poll}));
      const int core = cores[queue % cores.size()];
      spdlog::info("xdp: queue {} of {} in {} mode, {}, on core {}", queue,
                   interface.name, filter.native() ? "native" : "generic",
                   receiver->zero_copy() ? "zero-copy" : "copying", core);
      queues_.push_back(
          {std::move(receiver), &metrics, absl::StrCat(queue), core});
    }
    return absl::OkStatus();
  }

  absl::Status StartKafka() {
    AG_ASSIGN_OR_RETURN(KafkaSettings settings, KafkaSettingsOf(options_));
    AG_ASSIGN_OR_RETURN(
        kafka_,
        KafkaIngest::Start(store_, metrics_.emplace_back(registry_, "kafka"),
                           {std::move(settings), options_.stop_at_bad_message,
                            options_.on_fatal, event_ids()}));
    return absl::OkStatus();
  }

  Store& store_;
  prometheus::Registry& registry_;
  const IngestOptions options_;
  const bool insecure_;
  std::map<std::string, std::string> addresses_;
  std::deque<IngestMetrics> metrics_;
  std::optional<Filter> filter_;
  std::vector<DatagramIngest::Queue> queues_;  // Moved to `datagrams_`.
  std::optional<DatagramIngest> datagrams_;
  std::unique_ptr<KafkaIngest> kafka_;
};

// An external id that is read as a node's number names some other node, and
// nothing can tell.
void WarnIfGraphHasIdMap(const Schema& schema) {
  for (const TypeId type : schema.types()) {
    if (schema[type].external_ids == ExternalIds::kNone) continue;
    spdlog::warn(
        "{} has external ids, but the ids in events are read as the graph's "
        "own numbers unless an event says otherwise: pass --event-ids "
        "external, "
        "or --event-ids own if that is meant",
        schema.Label(type));
    return;
  }
}

}  // namespace

absl::Status Ingest::Check(const IngestOptions& options, bool insecure) {
  AG_RETURN_IF_ERROR(KeyOf(options).status());
  if (!options.udp.empty()) {
    AG_RETURN_IF_ERROR(At("--udp", UdpEndpointOf(options, insecure).status()));
  }
  return options.kafka.empty() ? absl::OkStatus()
                               : At("--kafka", CheckKafka(options));
}

absl::StatusOr<std::unique_ptr<Ingest>> Ingest::Start(
    Store& store, prometheus::Registry& registry, const IngestOptions& options,
    bool insecure) {
  if (options.any() && !store.live()) {
    return Invalid(
        "--udp, --xdp and --kafka write the graph, so they need a data "
        "directory, without --read-only");
  }
  if (options.any() && !options.event_ids) WarnIfGraphHasIdMap(store.schema());
  auto ingest =
      std::make_unique<RunningIngest>(store, registry, options, insecure);
  AG_RETURN_IF_ERROR(ingest->Start());
  return ingest;
}

}  // namespace aethergraph
