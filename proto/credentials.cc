#include "proto/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <memory>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/settings_file.h"

namespace aethergraph {
namespace {

constexpr size_t kMaxTokenBytes = 4096;
constexpr size_t kMaxFileBytes = size_t{16} << 20;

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

auto OpenText(const std::string& pem) {
  return std::unique_ptr<BIO, decltype(&BIO_free)>(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
}

// The next object of a kind in the text, or null.
template <class T>
auto Decode(BIO* text, T* (*read)(BIO*, T**, pem_password_cb*, void*),
            void (*release)(T*)) {
  char no_password[] = "";  // Or OpenSSL would ask on the terminal.
  ERR_clear_error();
  return std::unique_ptr<T, void (*)(T*)>(
      read(text, nullptr, nullptr, no_password), release);
}

enum class Purpose : uint8_t { kChain, kAuthorities };

absl::StatusOr<Certificates> ReadCertificates(const std::filesystem::path& path,
                                              Purpose purpose) {
  AG_ASSIGN_OR_RETURN(std::string pem, ReadCredentialFile(path));
  std::vector<int64_t> expiries;
  const auto text = OpenText(pem);
  while (const auto one = Decode(text.get(), PEM_read_bio_X509, X509_free)) {
    std::tm expiry = {};
    ASN1_TIME_to_tm(X509_get0_notAfter(one.get()), &expiry);
    expiries.push_back(timegm(&expiry));
  }
  const bool at_end =
      ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (expiries.empty()) {
    return Invalid(path.native(), " holds no certificate in PEM form");
  }
  if (!at_end) {
    return Invalid(path.native(), ": certificate ", expiries.size() + 1,
                   " is damaged or cut off");
  }
  const auto [first, last] = std::ranges::minmax(expiries);
  return Certificates{std::move(pem),
                      purpose == Purpose::kChain ? first : last};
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

absl::StatusOr<std::string> ReadCredentialFile(
    const std::filesystem::path& path) {
  // The mapping only checks the file. Reading through it would end the process
  // with SIGBUS if the file were rewritten meanwhile.
  AG_ASSIGN_OR_RETURN(const Buffer file, At(path.native(), MapFile(path)));
  if (file.size() > kMaxFileBytes) {
    return OverLimit(path.native(), " is larger than ", kMaxFileBytes,
                     " bytes");
  }
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

absl::StatusOr<TlsFiles> ReadTlsFiles(const std::filesystem::path& authorities,
                                      const std::filesystem::path& certificates,
                                      const std::filesystem::path& key) {
  TlsFiles tls;
  if (!authorities.empty()) {
    AG_ASSIGN_OR_RETURN(tls.authorities,
                        ReadCertificates(authorities, Purpose::kAuthorities));
  }
  if (certificates.empty() && key.empty()) return tls;
  AG_ASSIGN_OR_RETURN(tls.own, ReadCertificates(certificates, Purpose::kChain));
  AG_ASSIGN_OR_RETURN(tls.key, ReadCredentialFile(key));
  const auto secret =
      Decode(OpenText(tls.key).get(), PEM_read_bio_PrivateKey, EVP_PKEY_free);
  const auto own =
      Decode(OpenText(tls.own.pem).get(), PEM_read_bio_X509, X509_free);
  const bool match = secret != nullptr && own != nullptr &&
                     X509_check_private_key(own.get(), secret.get()) == 1;
  ERR_clear_error();
  if (match) return tls;
  if (secret == nullptr) {
    return Invalid(key.native(),
                   " holds no private key in PEM form without a password");
  }
  return Invalid(key.native(), " is not the key of the first certificate in ",
                 certificates.native());
}

}  // namespace aethergraph
