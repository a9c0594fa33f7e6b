// Values that come from files which are replaced while the program runs, such
// as certificates and tokens.
//
// The files are opened by name and their bytes are compared, so it makes no
// difference whether they are rewritten, renamed, or reached through a symbolic
// link that is swapped, as Kubernetes does with a Secret.

#ifndef AETHERGRAPH_PROTO_RELOADING_H_
#define AETHERGRAPH_PROTO_RELOADING_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/guarded.h"
#include "engine/base/status.h"
#include "proto/credentials.h"

namespace aethergraph {

// The part of Reloading that does not depend on the value's type. Thread-safe.
class ReloadingFiles {
 public:
  struct State {
    std::shared_ptr<const void> value;  // The last good one.
    absl::Status status;  // Why the files cannot be used as they are now.
  };

  // Takes a new value if the files have changed, are valid, and then stay the
  // same for a fifth of a second, which this waits for. It does nothing if it
  // ran within the last second, or is running on another thread.
  void Refresh();

  State state() const { return state_.load(); }
  bool has_files() const { return !paths_.empty(); }

 protected:
  using Read =
      std::function<absl::StatusOr<std::shared_ptr<const void>>(const void*)>;

  ReloadingFiles(std::vector<std::string> paths, Read read);
  absl::Status ReadFirst();

 private:
  std::vector<std::string> Contents() const;

  std::vector<std::string> paths_;
  const Read read_;

  std::mutex refreshing_;  // Guards the next two.
  std::chrono::steady_clock::time_point next_refresh_;
  std::vector<std::string> contents_;  // Those that gave the current value.

  Guarded<State> state_;
};

// The last good value that some files held.
template <class T>
class Reloading final : public ReloadingFiles {
 public:
  // `read` makes a value of the files, given the last good value or null. Empty
  // names in `paths` are ignored. Fails if the first `read` does.
  static absl::StatusOr<std::shared_ptr<Reloading>> Open(
      std::vector<std::string> paths,
      std::function<absl::StatusOr<T>(const T* last)> read) {
    std::shared_ptr<Reloading> files(new Reloading(
        std::move(paths),
        [read = std::move(read)](
            const void* last) -> absl::StatusOr<std::shared_ptr<const void>> {
          AG_ASSIGN_OR_RETURN(T value, read(static_cast<const T*>(last)));
          return std::make_shared<const T>(std::move(value));
        }));
    AG_RETURN_IF_ERROR(files->ReadFirst());
    return files;
  }

  // Never null. It reads no file.
  std::shared_ptr<const T> current() const {
    return std::static_pointer_cast<const T>(state().value);
  }

 private:
  Reloading(std::vector<std::string> paths, Read read)
      : ReloadingFiles(std::move(paths), std::move(read)) {}
};

// ReadTlsFiles, now and whenever the files have changed.
absl::StatusOr<std::shared_ptr<Reloading<TlsFiles>>> OpenTlsFiles(
    const std::string& authorities, const std::string& certificates,
    const std::string& key);

}  // namespace aethergraph

#endif  // AETHERGRAPH_PROTO_RELOADING_H_
