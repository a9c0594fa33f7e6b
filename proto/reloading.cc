#include "proto/reloading.h"

#include <thread>

namespace aethergraph {
namespace {

constexpr std::chrono::seconds kBetweenRefreshes{1};
// A file that is being written line by line is valid at each step.
constexpr std::chrono::milliseconds kSettlingTime{200};

}  // namespace

ReloadingFiles::ReloadingFiles(std::vector<std::string> paths, Read read)
    : paths_(std::move(paths)), read_(std::move(read)) {
  std::erase(paths_, "");
}

absl::Status ReloadingFiles::ReadFirst() {
  // The contents come first, so that a change in between is seen later.
  contents_ = Contents();
  next_refresh_ = std::chrono::steady_clock::now() + kBetweenRefreshes;
  AG_ASSIGN_OR_RETURN(std::shared_ptr<const void> value, read_(nullptr));
  state_.store({std::move(value), absl::OkStatus()});
  return absl::OkStatus();
}

void ReloadingFiles::Refresh() {
  const std::unique_lock lock(refreshing_, std::try_to_lock);
  const auto now = std::chrono::steady_clock::now();
  if (!lock.owns_lock() || now < next_refresh_) return;
  next_refresh_ = now + kBetweenRefreshes;

  const std::shared_ptr<const void> last = state().value;
  std::vector<std::string> contents = Contents();
  if (contents == contents_) return state_.store({last, absl::OkStatus()});
  absl::StatusOr<std::shared_ptr<const void>> value = read_(last.get());
  if (!value.ok()) return state_.store({last, value.status()});
  std::this_thread::sleep_for(kSettlingTime);
  if (Contents() != contents) return;
  contents_ = std::move(contents);
  state_.store({*std::move(value), absl::OkStatus()});
}

std::vector<std::string> ReloadingFiles::Contents() const {
  std::vector<std::string> contents;
  contents.reserve(paths_.size());
  for (const std::string& path : paths_) {
    contents.push_back(ReadCredentialFile(path).value_or(""));
  }
  return contents;
}

absl::StatusOr<std::shared_ptr<Reloading<TlsFiles>>> OpenTlsFiles(
    const std::string& authorities, const std::string& certificates,
    const std::string& key) {
  return Reloading<TlsFiles>::Open(
      {authorities, certificates, key}, [=](const TlsFiles*) {
        return ReadTlsFiles(authorities, certificates, key);
      });
}

}  // namespace aethergraph
