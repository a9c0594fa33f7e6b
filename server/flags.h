#ifndef AETHERGRAPH_SERVER_FLAGS_H_
#define AETHERGRAPH_SERVER_FLAGS_H_

#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "server/logging.h"
#include "server/server.h"
#include "telemetry/tracing.h"

namespace aethergraph {

// The daemon's command line, which docs/daemon.md describes.
struct Flags {
  std::string path;
  std::string storage = "auto";
  std::string validation = "auto";
  std::string metrics;
  std::string index;
  bool read_only = false;
  Shard shard;
  int stop_seconds = 20;
  uint64_t memory = UINT64_MAX;
  AccessOptions access;
  LogOptions log;
  TraceOptions trace;
  DiskOptions disk;
  LiveOptions live;
  ServerOptions server;
  DeviceOptions rdma = {.name = ""};
  std::vector<std::string> rdma_attributes;
};

// Declares every flag to `app`, so that parsing a command line fills `flags`.
void DeclareFlags(CLI::App& app, Flags& flags);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_FLAGS_H_
