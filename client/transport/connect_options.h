#ifndef AETHERGRAPH_CLIENT_TRANSPORT_CONNECT_OPTIONS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_CONNECT_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "engine/memory/block_pool.h"

namespace aethergraph {

// How large arrays travel. Requests always go by gRPC.
enum class Transport : uint8_t {
  kAuto,  // Shared memory if the daemon is on this host, else TCP.
  kSharedMemory,
  kTcp,
};

// docs/security.md describes these. Empty for none.
struct Credentials {
  std::string token = {};
  std::string token_file = {};
  bool tls = false;         // Any of those below implies it.
  std::string tls_ca = {};  // By default, the system's authorities.
  std::string tls_cert = {};
  std::string tls_key = {};
  std::string server_name = {};  // In its certificate, if not the address's.
};

struct ConnectOptions {
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::Seconds(60);  // Of each call.
  size_t pool_bytes = kDefaultPoolBytes;
  Credentials credentials = {};
  // How long writes, and reads of the schema, wait for a daemon that is down.
  absl::Duration patience = absl::Seconds(5);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_CONNECT_OPTIONS_H_
