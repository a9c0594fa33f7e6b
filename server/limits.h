#ifndef AETHERGRAPH_SERVER_LIMITS_H_
#define AETHERGRAPH_SERVER_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace aethergraph {

// How much of one resource a client may hold.
struct Allowance {
  uint64_t connection;  // On one connection.
  uint64_t credential;  // On all the connections of a token or certificate.
};

// The limits that keep one client from taking the whole daemon.
// docs/security.md lists their flags.
struct Limits {
  size_t seeds = size_t{1} << 24;            // The seeds of one batch.
  uint64_t reply_bytes = uint64_t{4} << 30;  // The size of one reply.
  int connections = 1024;                    // The connections of all clients.
  // By default a credential may hold several times what a connection may,
  // since many trainers often share one token.
  Allowance client_calls = {128, 512};   // The calls that are open.
  Allowance client_pins = {1024, 3072};  // The snapshots that are held.
  // The bytes of replies that have not been read yet.
  Allowance client_bytes = {uint64_t{4} << 30, uint64_t{32} << 30};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LIMITS_H_
