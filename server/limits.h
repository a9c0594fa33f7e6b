#ifndef AETHERGRAPH_SERVER_LIMITS_H_
#define AETHERGRAPH_SERVER_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace aethergraph {

// The limits that keep one client from taking the whole daemon. A client is one
// connection. docs/security.md lists their flags.
struct Limits {
  size_t seeds = size_t{1} << 24;            // The seeds of one batch.
  uint64_t reply_bytes = uint64_t{4} << 30;  // The size of one reply.
  int connections = 1024;                    // The connections of all clients.
  int client_calls = 128;     // The calls that a client has open.
  size_t client_pins = 1024;  // The snapshots that a client holds.
  // The bytes of replies that a client has not read yet.
  uint64_t client_bytes = uint64_t{4} << 30;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LIMITS_H_
