// Facts about the running process, and help with surviving fork(), which
// Python's data loaders use freely.

#ifndef AETHERGRAPH_ENGINE_BASE_PROCESS_H_
#define AETHERGRAPH_ENGINE_BASE_PROCESS_H_

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <mutex>
#include <vector>

namespace aethergraph {

// The cores that this process may run on.
inline std::vector<int> AllowedCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {0};
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

inline int AvailableCores() { return static_cast<int>(AllowedCores().size()); }

// Keeps the calling thread on one of them.
inline void PinThread(int core) {
  cpu_set_t only = {};
  CPU_SET(core, &only);
  sched_setaffinity(0, sizeof(only), &only);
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
