// Unix sockets, used to pass a descriptor to another process on this host and
// to learn when that process has gone. On Linux they are in the abstract
// namespace, and elsewhere in /tmp.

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

// Listens on the socket that `id` names.
absl::StatusOr<Descriptor> ListenLocal(uint64_t id);

// Accepts a connection. Neither this call nor the new socket ever blocks.
absl::StatusOr<Descriptor> AcceptLocal(const Descriptor& listener);

// Connects to the socket that `id` names, or fails with NOT_FOUND if this
// network namespace has none. `timeout` also bounds ReceiveDescriptor on the
// result.
absl::StatusOr<Descriptor> ConnectLocal(uint64_t id, absl::Duration timeout);

// Sends a message of 8 bytes.
absl::Status SendNumber(const Descriptor& socket, uint64_t number);

// Returns nothing if the socket has closed or the message is too short.
std::optional<uint64_t> ReceiveNumber(const Descriptor& socket);

// Sends `text` to the datagram socket `name`, which is a path, or "@" followed
// by an abstract name.
absl::Status SendLocalDatagram(std::string_view name, std::string_view text);

// A descriptor and a number that was sent with it.
struct LabelledDescriptor {
  uint64_t label = 0;
  Descriptor descriptor;
};

absl::Status SendDescriptor(const Descriptor& socket, uint64_t label,
                            const Descriptor& descriptor);

// Tells a peer that waits in ReceiveDescriptor why it gets none. The message is
// a label of zero followed by the text. A peer that has gone is no error.
void SendRefusal(const Descriptor& socket, std::string_view reason);

// If the peer sends a refusal, fails with UNAVAILABLE and the peer's reason.
absl::StatusOr<LabelledDescriptor> ReceiveDescriptor(const Descriptor& socket);

// Waits until some of `sockets` are readable or closed, and returns those in
// the order given.
std::vector<int> WaitReadable(std::span<const int> sockets);

// Wakes a WaitReadable that watches `listener`, and removes the socket's name.
// Any thread may call it.
void StopListening(const Descriptor& listener, uint64_t id);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_LOCAL_SOCKET_H_
