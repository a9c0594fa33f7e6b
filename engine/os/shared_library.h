#ifndef AETHERGRAPH_ENGINE_OS_SHARED_LIBRARY_H_
#define AETHERGRAPH_ENGINE_OS_SHARED_LIBRARY_H_

#include <dlfcn.h>

#include <initializer_list>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace aethergraph {

// A library that only some machines have, loaded at run time and for good. The
// first failure is kept, so a caller checks status() once, at the end.
class SharedLibrary {
 public:
  // The first of these that loads.
  SharedLibrary(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      handle_ = dlopen(name, RTLD_NOW);
      if (handle_ != nullptr) break;
      Fail();
    }
    if (handle_ != nullptr) status_ = absl::OkStatus();
  }

  // Null if the library lacks it.
  template <class Function>
  void FindOptional(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(
        handle_ == nullptr ? nullptr : dlsym(handle_, name));
  }

  void Find(const char* name, auto*& function) {
    FindOptional(name, function);
    if (function == nullptr && handle_ != nullptr) Fail();
  }

  const absl::Status& status() const { return status_; }

 private:
  void Fail() { status_.Update(absl::FailedPreconditionError(dlerror())); }

  void* handle_ = nullptr;
  absl::Status status_;
};

// The table of functions that Functions::Load gives, or its error, from the
// first call on.
template <class Functions>
absl::StatusOr<const Functions*> Loaded() {
  static const absl::NoDestructor<absl::StatusOr<Functions>> loaded(
      Functions::Load());
  if (!loaded->ok()) return loaded->status();
  return &**loaded;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_SHARED_LIBRARY_H_
