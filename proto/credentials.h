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

// The keys and prefixes in the metadata of a call.
inline constexpr char kAuthorization[] = "authorization";
inline constexpr char kBearer[] = "Bearer ";
inline constexpr char kSeenEpoch[] = "aethergraph-seen";

// These ascend, since whoever may write may also read.
enum class Right : uint8_t { kRead, kWrite };

struct Token {
  Right right;
  std::string secret;
};

absl::Status CheckToken(std::string_view secret);

// Reads a file of tokens, and fails if it has none.
absl::StatusOr<std::vector<Token>> ReadTokens(
    const std::filesystem::path& path);

// Returns the bytes of a file of at most 16 MiB.
absl::StatusOr<std::string> ReadCredentialFile(
    const std::filesystem::path& path);

struct Certificates {
  std::string pem;  // Empty for none.
  // In seconds since 1970. A chain expires with the first of its certificates
  // to do so, and a list of authorities with the last.
  int64_t expiry = 0;
};

// What one end of a TLS connection shows and trusts.
struct TlsFiles {
  Certificates authorities;
  Certificates own;
  std::string key;  // As PEM.
};

// Reads and checks the files, since gRPC would only log what is wrong with
// them. The name of the authorities may be empty, and so may both of the rest.
absl::StatusOr<TlsFiles> ReadTlsFiles(const std::filesystem::path& authorities,
                                      const std::filesystem::path& certificates,
                                      const std::filesystem::path& key);

}  // namespace aethergraph

#endif  // AETHERGRAPH_PROTO_CREDENTIALS_H_
