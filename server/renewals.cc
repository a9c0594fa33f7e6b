#include "server/renewals.h"

#include <chrono>
#include <ctime>
#include <new>
#include <utility>

#include "client/transport/secrets.h"
#include "engine/base/sleep.h"
#include "prometheus/gauge.h"
#include "spdlog/spdlog.h"
#include "telemetry/metric_family.h"

namespace aethergraph {
namespace {

constexpr std::chrono::milliseconds kBetweenChecks{250};

std::shared_ptr<Reloading<TlsFiles>> TlsOf(const Credentials& credentials) {
  return credentials.secrets != nullptr ? credentials.secrets->tls : nullptr;
}

}  // namespace

Renewals::Renewals(const Parts& parts) : parts_(parts) {
  Watch("tokens", parts.access.tokens());
  Watch("tls", parts.access.tls());
  if (parts.peers.secrets != nullptr) {
    Watch("peer-token", parts.peers.secrets->token_file);
  }
  Watch("peer-tls", TlsOf(parts.peers));
  Watch("etcd-tls", TlsOf(parts.etcd));
  if (watched_.empty()) return;
  Check();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (SleepUnlessStopped(kBetweenChecks, stop)) Check();
  });
}

void Renewals::Watch(const std::string& name,
                     std::shared_ptr<ReloadingFiles> files) {
  if (files == nullptr || !files->has_files()) return;
  ReloadingFiles::State first = {files->state().value, absl::OkStatus()};
  watched_.push_back({name, std::move(files), std::move(first)});
}

void Renewals::Check() try {
  for (Watched& watched : watched_) Reload(watched);
  parts_.callers.CancelRevoked();
  ExportExpiries(parts_.access.tls().get(), "tls-cert", "tls-client-ca");
  ExportExpiries(TlsOf(parts_.peers).get(), "peer-tls-cert", "peer-tls-ca");
  ExportExpiries(TlsOf(parts_.etcd).get(), "etcd-tls-cert", "etcd-tls-ca");
  CheckOwnExpiry();
} catch (const std::bad_alloc&) {
  return;  // The next check tries again.
}

void Renewals::Reload(Watched& watched) {
  watched.files->Refresh();
  ReloadingFiles::State state = watched.files->state();
  if (state.value != watched.reported.value ||
      state.status != watched.reported.status) {
    if (state.status.ok()) {
      spdlog::info("{}: reloaded", watched.name);
    } else {
      spdlog::error("{}: keeping the last good files, because {}", watched.name,
                    state.status.message());
    }
  }
  RegisterGauge(
      parts_.registry, "credentials_stale",
      "1 while files cannot be reloaded, and the last good ones are used",
      {{"files", watched.name}})
      .Set(state.status.ok() ? 0 : 1);
  watched.reported = std::move(state);
}

void Renewals::ExportExpiries(const Reloading<TlsFiles>* files,
                              const char* own_flag,
                              const char* authorities_flag) {
  if (files == nullptr) return;
  const auto set = [&](const char* flag, const Certificates& certificates) {
    if (certificates.pem.empty()) return;
    RegisterGauge(parts_.registry, "certificate_expiry_timestamp_seconds",
                  "When the certificates that are in use expire, since 1970",
                  {{"flag", flag}})
        .Set(static_cast<double>(certificates.expiry));
  };
  const std::shared_ptr<const TlsFiles> tls = files->current();
  set(own_flag, tls->own);
  set(authorities_flag, tls->authorities);
}

void Renewals::CheckOwnExpiry() {
  if (parts_.access.tls() == nullptr) return;
  const bool expired =
      parts_.access.tls()->current()->own.expiry < std::time(nullptr);
  if (expired && !expired_) {
    spdlog::error("--tls-cert has expired; not ready until it is renewed");
  }
  expired_ = expired;
  parts_.health.SetCertificateExpired(expired);
}

}  // namespace aethergraph
