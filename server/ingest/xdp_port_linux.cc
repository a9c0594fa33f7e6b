#include <utility>

#include "engine/base/status.h"
#include "engine/os/resources.h"
#include "server/ingest/xdp_port.h"
#include "spdlog/spdlog.h"
#include "xdp/filter.h"
#include "xdp/filter_abi.h"
#include "xdp/xdp_receiver.h"

namespace aethergraph {
namespace {

absl::StatusOr<Interface> UsableInterface(const XdpPort::Options& options) {
  AG_ASSIGN_OR_RETURN(Interface interface, Interface::Find(options.interface));
  if (!interface.loopback) AG_RETURN_IF_ERROR(options.beyond_loopback);
  AG_RETURN_IF_ERROR(CheckXdpAllowed());
  if (interface.queues > kMaxXdpQueues) {
    return OverLimit(interface.name, " has ", interface.queues,
                     " queues, and AF_XDP takes at most ", int{kMaxXdpQueues},
                     ": set fewer with `ethtool -L`");
  }
  return interface;
}

}  // namespace

absl::Status XdpPort::Check(const Options& options) {
  return UsableInterface(options).status();
}

absl::StatusOr<XdpPort> XdpPort::Open(const Options& options,
                                      IngestMetrics& metrics) {
  AG_ASSIGN_OR_RETURN(const Interface interface, UsableInterface(options));
  AG_ASSIGN_OR_RETURN(
      UdpSocket socket,
      UdpSocket::Bind({interface.has_ipv6() ? "::" : "0.0.0.0", options.port},
                      interface.name));
  AG_ASSIGN_OR_RETURN(Filter attached,
                      Filter::Attach(interface, socket.endpoint.port));
  const auto filter = std::make_shared<const Filter>(std::move(attached));
  XdpPort port = {std::move(socket), filter};

  const std::vector<int> cores = AllowedCores();
  for (uint32_t queue = 0; queue < interface.queues; ++queue) {
    AG_ASSIGN_OR_RETURN(
        std::unique_ptr<XdpReceiver> receiver,
        XdpReceiver::Open(interface, queue, *filter,
                          {options.buffer_bytes, options.busy_poll}));
    const int core = cores[queue % cores.size()];
    spdlog::info("xdp: queue {} of {} in {} mode, {}, on core {}", queue,
                 interface.name, filter->native() ? "native" : "generic",
                 receiver->zero_copy() ? "zero-copy" : "copying", core);
    port.queues.push_back(
        {std::move(receiver), &metrics, absl::StrCat(queue), core});
  }
  return port;
}

}  // namespace aethergraph
