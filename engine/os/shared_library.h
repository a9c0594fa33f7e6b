#ifndef AETHERGRAPH_ENGINE_OS_SHARED_LIBRARY_H_
#define AETHERGRAPH_ENGINE_OS_SHARED_LIBRARY_H_

#include <dlfcn.h>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace aethergraph {

// A shared library that only some machines have. It is loaded at run time and
// never unloaded. The first error is kept, so a caller can look up all its
// functions and then check status() once.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW)) {
    if (handle_ == nullptr) RecordError();
  }

  // Sets `function` to the symbol `name`, or to null if the library lacks it.
  template <class Function>
  void FindOptional(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(
        handle_ == nullptr ? nullptr : dlsym(handle_, name));
  }

  // Like FindOptional, but a missing symbol is an error in status().
  void Find(const char* name, auto*& function) {
    FindOptional(name, function);
    if (function == nullptr && handle_ != nullptr) RecordError();
  }

  const absl::Status& status() const { return status_; }

 private:
  void RecordError() {
    status_.Update(absl::FailedPreconditionError(dlerror()));
  }

  void* handle_;
  absl::Status status_;
};

// Returns the table of function pointers that Functions::Load() makes, or its
// error. Load runs only on the first call; later calls return the same result.
template <class Functions>
absl::StatusOr<const Functions*> LoadOnce() {
  static const absl::NoDestructor<absl::StatusOr<Functions>> loaded(
      Functions::Load());
  if (!loaded->ok()) return loaded->status();
  return &**loaded;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_SHARED_LIBRARY_H_
