#ifndef AETHERGRAPH_SERVER_LIMITS_H_
#define AETHERGRAPH_SERVER_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace aethergraph {

// What keeps one client from taking the whole daemon. A client is a connection.
struct Limits {
  size_t seeds = size_t{1} << 24;
  uint64_t reply_bytes = uint64_t{4} << 30;
  int connections = 1024;
  int client_calls = 128;
  size_t client_pins = 1024;
  // Of replies that it has yet to read.
  uint64_t client_bytes = uint64_t{4} << 30;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LIMITS_H_
