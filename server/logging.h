#ifndef AETHERGRAPH_SERVER_LOGGING_H_
#define AETHERGRAPH_SERVER_LOGGING_H_

#include <string>

namespace aethergraph {

struct LogOptions {
  std::string level = "info";
  std::string format = "text";  // Or "json": an object on each line.
};

// Sends our log to stderr, and gRPC's errors with it.
void StartLogging(const LogOptions& options);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LOGGING_H_
