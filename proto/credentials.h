// The files that secure a connection, as both of its ends read them.
// docs/security.md describes them. No error shows a token or a key.

#ifndef AETHERGRAPH_PROTO_CREDENTIALS_H_
#define AETHERGRAPH_PROTO_CREDENTIALS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace aethergraph {

// The metadata of a call.
inline constexpr char kAuthorization[] = "authorization";
inline constexpr char kBearer[] = "Bearer ";
inline constexpr char kSeenEpoch[] = "aethergraph-seen";

// In rising order: who may write may read.
enum class Right : uint8_t { kRead, kWrite };

struct Token {
  Right right;
  std::string secret;
};

absl::Status CheckToken(std::string_view secret);

// At least one.
absl::StatusOr<std::vector<Token>> ReadTokens(
    const std::filesystem::path& path);

// These return PEM text. gRPC would only log what is wrong with it.
absl::StatusOr<std::string> ReadCertificates(const std::filesystem::path& path);

struct Identity {
  std::string certificates;
  std::string key;
};

absl::StatusOr<Identity> ReadIdentity(const std::filesystem::path& certificates,
                                      const std::filesystem::path& key);

}  // namespace aethergraph

#endif  // AETHERGRAPH_PROTO_CREDENTIALS_H_
