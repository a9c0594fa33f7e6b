#include "server/ingest/ingest.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "engine/base/status.h"
#include "server/ingest/datagram_ingest.h"
#include "server/ingest/kafka_ingest.h"
#include "server/ingest/xdp_port.h"
#include "spdlog/spdlog.h"
#include "xdp/socket_receiver.h"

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

absl::StatusOr<XdpPort::Options> XdpOptionsOf(const IngestOptions& options,
                                              bool insecure) {
  const std::string& address = options.xdp;
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return Invalid(Quote(address), " is not INTERFACE:PORT, such as eth0:7000");
  }
  return XdpPort::Options{
      .interface = address.substr(0, colon),
      .port = static_cast<uint16_t>(port),
      .beyond_loopback = CheckAllowed(options, insecure, address),
      .buffer_bytes = options.buffer_bytes,
      .busy_poll = options.busy_poll};
}

absl::Status CheckXdp(const IngestOptions& options, bool insecure) {
  AG_ASSIGN_OR_RETURN(const XdpPort::Options where,
                      XdpOptionsOf(options, insecure));
  return XdpPort::Check(where);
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
    AG_ASSIGN_OR_RETURN(const XdpPort::Options where,
                        XdpOptionsOf(options_, insecure_));
    IngestMetrics& metrics = metrics_.emplace_back(registry_, "xdp");
    AG_ASSIGN_OR_RETURN(XdpPort opened, XdpPort::Open(where, metrics));
    addresses_["xdp"] =
        absl::StrCat(where.interface, ":", opened.socket.endpoint.port);
    filter_ = opened.filter;
    AG_RETURN_IF_ERROR(AddSocket(std::move(opened.socket), metrics));
    std::ranges::move(opened.queues, std::back_inserter(queues_));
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
  std::shared_ptr<const void> filter_;         // See XdpPort.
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
  if (!options.xdp.empty()) {
    AG_RETURN_IF_ERROR(At("--xdp", CheckXdp(options, insecure)));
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
