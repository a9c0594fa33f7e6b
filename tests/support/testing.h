// Matchers and scratch files for all tests.

#ifndef AETHERGRAPH_TESTS_SUPPORT_TESTING_H_
#define AETHERGRAPH_TESTS_SUPPORT_TESTING_H_

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#define ASSERT_OK(expression) ASSERT_EQ(StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(StatusOf(expression), absl::OkStatus())

namespace aethergraph {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline absl::Status StatusOf(absl::Status status) { return status; }

template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER_P2(FailsWith, code, parts, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return status.code() == code &&
         std::ranges::all_of(parts, [&](const std::string& part) {
           return status.message().contains(part);
         });
}

// An error whose message has each of the parts.
auto Fails(StatusCode code, const auto&... parts) {
  return FailsWith(code, std::vector<std::string>{parts...});
}

// The value of a step that only sets a test up.
template <class T>
T Must(absl::StatusOr<T> result) {
  CHECK_OK(result.status());
  return *std::move(result);
}

template <class T>
std::vector<std::remove_const_t<T>> ToVector(std::span<T> values) {
  return {values.begin(), values.end()};
}

// A long test takes only one in this many of its cases. That is 1 unless the
// test runs under a sanitizer or an emulator; see .bazelrc.
inline size_t Thinning() {
  const char* const setting = std::getenv("AETHERGRAPH_THINNING");
  return setting == nullptr ? 1 : std::stoul(setting);
}

// Adds `bytes` to a checksum in the test's report. The checks of platforms
// compare those reports between processors.
inline void ExpectTheSameOnAllProcessors(std::string_view bytes) {
  static const testing::TestInfo* test = nullptr;
  static absl::crc32c_t sum;
  const auto* const current =
      testing::UnitTest::GetInstance()->current_test_info();
  if (std::exchange(test, current) != current) sum = {};
  sum = absl::ExtendCrc32c(sum, bytes);
  testing::Test::RecordProperty("bytes", absl::StrCat(sum));
}

class TempDir {
 public:
  explicit TempDir(const std::string& parent = testing::TempDir()) {
    std::string name = parent + "XXXXXX";
    CHECK(mkdtemp(name.data()) != nullptr);
    path_ = std::filesystem::canonical(name);
  }
  TempDir(const TempDir&) = delete;
  ~TempDir() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

inline std::string ReadBytes(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  CHECK(file) << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

// Replaces the file, so that a mapping of the old one stays whole.
inline std::filesystem::path WriteBytes(std::filesystem::path path,
                                        std::string_view bytes) {
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::string FromHex(std::string_view hex) {
  std::string bytes;
  CHECK(absl::HexStringToBytes(
      absl::StrReplaceAll(hex, {{" ", ""}, {"\n", ""}}), &bytes));
  return bytes;
}

inline std::string Patched(std::string bytes, size_t offset,
                           std::string_view hex) {
  return bytes.replace(offset, hex.size() / 2, FromHex(hex));
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_SUPPORT_TESTING_H_
