#include "proto/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/settings_file.h"

namespace aethergraph {
namespace {

constexpr size_t kMaxTokenBytes = 4096;
constexpr size_t kMaxPemBytes = size_t{16} << 20;

absl::StatusOr<Token> ParseToken(std::string_view line) {
  constexpr std::string_view kSeparators = " \t:=";
  const std::string_view first =
      line.substr(0, line.find_first_of(kSeparators));
  const bool reads = absl::EqualsIgnoreCase(first, "read");
  if (reads || absl::EqualsIgnoreCase(first, "write")) {
    line.remove_prefix(std::min(
        line.size(), line.find_first_not_of(kSeparators, first.size())));
  } else if (line.substr(0, line.find_last_not_of('=')).find_first_of(":=,;") !=
             line.npos) {
    // A slip such as "reader:abc" must not make a token for writing.
    return Invalid(
        "a token with any of : = , ; in it needs \"read\" or \"write\" before "
        "it");
  }
  if (const absl::Status status = CheckToken(line); !status.ok()) {
    return Invalid(status.message(),
                   "; a line is \"read TOKEN\", \"write TOKEN\" or \"TOKEN\"");
  }
  return Token{reads ? Right::kRead : Right::kWrite, std::string(line)};
}

absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path) {
  AG_ASSIGN_OR_RETURN(const Buffer file, At(path.native(), MapFile(path)));
  if (file.size() > kMaxPemBytes) {
    return OverLimit(path.native(), " is larger than ", kMaxPemBytes, " bytes");
  }
  return std::string(AsText(file.bytes()));
}

// The first object of a kind in the text, or null.
template <class T>
auto Decode(const std::string& pem,
            T* (*read)(BIO*, T**, pem_password_cb*, void*),
            void (*release)(T*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> in(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  char no_password[] = "";  // Or OpenSSL would ask on the terminal.
  std::unique_ptr<T, void (*)(T*)> object(
      read(in.get(), nullptr, nullptr, no_password), release);
  ERR_clear_error();
  return object;
}

}  // namespace

absl::Status CheckToken(std::string_view secret) {
  if (secret.empty() || secret.size() > kMaxTokenBytes) {
    return Invalid("a token has 1 to ", kMaxTokenBytes, " characters");
  }
  if (std::ranges::all_of(secret, [](char c) {
        return absl::ascii_isgraph(c) && c != '"' && c != '\'';
      })) {
    return absl::OkStatus();
  }
  return Invalid("a token is ASCII, without spaces or quotes");
}

absl::StatusOr<std::vector<Token>> ReadTokens(
    const std::filesystem::path& path) {
  std::vector<Token> tokens;
  AG_RETURN_IF_ERROR(ForEachSetting(path, [&](std::string_view line) {
    AG_ASSIGN_OR_RETURN(tokens.emplace_back(), ParseToken(line));
    return absl::OkStatus();
  }));
  if (tokens.empty()) return Invalid(path.native(), " holds no token");
  return tokens;
}

absl::StatusOr<std::string> ReadCertificates(
    const std::filesystem::path& path) {
  AG_ASSIGN_OR_RETURN(std::string pem, ReadPem(path));
  if (Decode(pem, PEM_read_bio_X509, X509_free) != nullptr) return pem;
  return Invalid(path.native(), " holds no certificate in PEM form");
}

absl::StatusOr<Identity> ReadIdentity(const std::filesystem::path& certificates,
                                      const std::filesystem::path& key) {
  Identity identity;
  AG_ASSIGN_OR_RETURN(identity.certificates, ReadCertificates(certificates));
  AG_ASSIGN_OR_RETURN(identity.key, ReadPem(key));
  const auto secret =
      Decode(identity.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (secret == nullptr) {
    return Invalid(key.native(),
                   " holds no private key in PEM form without a password");
  }
  const auto own = Decode(identity.certificates, PEM_read_bio_X509, X509_free);
  if (X509_check_private_key(own.get(), secret.get()) == 1) return identity;
  ERR_clear_error();
  return Invalid(key.native(), " is not the key of the first certificate in ",
                 certificates.native());
}

}  // namespace aethergraph
