#ifndef AETHERGRAPH_SERVER_CALLER_H_
#define AETHERGRAPH_SERVER_CALLER_H_

#include <string>
#include <utility>

namespace aethergraph {

// Who made a call, as the limits count it.
struct Caller {
  // NOLINTBEGIN(google-explicit-constructor): a connection alone is a caller.
  Caller(std::string connection, std::string credential = "")
      : connection(std::move(connection)), credential(std::move(credential)) {}
  Caller(const char* connection) : connection(connection) {}
  // NOLINTEND(google-explicit-constructor)

  // What all the connections of one client have in common.
  const std::string& client() const {
    return credential.empty() ? connection : credential;
  }

  std::string connection;
  // The digest of its token, or else of its certificate. Empty without either.
  std::string credential;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_CALLER_H_
