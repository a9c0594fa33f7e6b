#ifndef AETHERGRAPH_SERVER_RENEWALS_H_
#define AETHERGRAPH_SERVER_RENEWALS_H_

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "client/transport/connect_options.h"
#include "prometheus/registry.h"
#include "proto/reloading.h"
#include "server/access.h"
#include "server/callers.h"
#include "server/health.h"

namespace aethergraph {

// Reloads the daemon's certificates and tokens on a thread of its own, and
// reports on them in the log, the metrics and the probes.
class Renewals {
 public:
  // All of these outlive the object.
  struct Parts {
    const AccessPolicy& access;
    const Credentials& peers;
    const Credentials& etcd;
    Callers& callers;
    Health& health;
    prometheus::Registry& registry;
  };

  // Checks the files once before it returns.
  explicit Renewals(const Parts& parts);

 private:
  // Files that are reloaded together.
  struct Watched {
    std::string name;
    std::shared_ptr<ReloadingFiles> files;
    ReloadingFiles::State reported;
  };

  void Watch(const std::string& name, std::shared_ptr<ReloadingFiles> files);
  void Check();
  void Reload(Watched& watched);
  void ExportExpiries(const Reloading<TlsFiles>* files, const char* own_flag,
                      const char* authorities_flag);
  void CheckOwnExpiry();

  const Parts parts_;
  std::vector<Watched> watched_;
  bool expired_ = false;
  std::jthread thread_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_RENEWALS_H_
