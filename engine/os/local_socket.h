// Unix sockets in the abstract namespace, used to pass a descriptor to another
// process on this host and to learn when that process has gone.

#ifndef AETHERGRAPH_ENGINE_OS_LOCAL_SOCKET_H_
#define AETHERGRAPH_ENGINE_OS_LOCAL_SOCKET_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/os/descriptor.h"

namespace aethergraph {

// `id` names the socket. Accepting from it never blocks.
absl::StatusOr<Descriptor> ListenLocal(uint64_t id);
absl::StatusOr<Descriptor> AcceptLocal(const Descriptor& listener);

// `timeout` also bounds ReceiveDescriptor on the result.
absl::StatusOr<Descriptor> ConnectLocal(uint64_t id, absl::Duration timeout);

absl::Status SendLabel(const Descriptor& socket, uint64_t label);
// Nothing if the socket has closed, or something else came.
std::optional<uint64_t> ReceiveLabel(const Descriptor& socket);

// To the socket at a path, or at "@" and an abstract name.
absl::Status SendLocalDatagram(std::string_view name, std::string_view text);

struct LabelledDescriptor {
  uint64_t label = 0;
  Descriptor descriptor;
};

absl::Status SendDescriptor(const Descriptor& socket, uint64_t label,
                            const Descriptor& descriptor);
absl::StatusOr<LabelledDescriptor> ReceiveDescriptor(const Descriptor& socket);

// Waits until some of `sockets` are readable or closed, and returns those.
std::vector<int> WaitReadable(std::span<const int> sockets);

// Makes `socket` look closed to WaitReadable, from any thread.
void Interrupt(const Descriptor& socket);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_LOCAL_SOCKET_H_
