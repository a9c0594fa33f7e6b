#ifndef AETHERGRAPH_SERVER_LOGGING_H_
#define AETHERGRAPH_SERVER_LOGGING_H_

#include <string>

namespace aethergraph {

struct LogOptions {
  std::string level = "info";
  std::string format = "text";  // Or "json", for one object a line.
};

// Sends the daemon's log to stderr, including the errors that gRPC logs.
void StartLogging(const LogOptions& options);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LOGGING_H_
