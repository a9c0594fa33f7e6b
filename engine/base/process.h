// Facts about the running process, and help with surviving fork(), which
// Python's data loaders use freely.

#ifndef AETHERGRAPH_ENGINE_BASE_PROCESS_H_
#define AETHERGRAPH_ENGINE_BASE_PROCESS_H_

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <mutex>

namespace aethergraph {

// The cores that this process may run on.
inline int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores)
                                                          : 1;
}

// Tells an object whether it has been inherited through fork(), in which case
// its threads and connections did not come along.
class HomeProcess {
 public:
  bool forked() const { return getpid() != pid_; }

 private:
  pid_t pid_ = getpid();
};

// The one mutex of `Owner`, for all its instances. fork() waits for it, so a
// child never finds it locked by a thread that does not exist there. Take no
// other such mutex while holding it.
template <class Owner>
std::mutex& ForkSafeMutex() {
  static constinit std::mutex mutex;
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_PROCESS_H_
