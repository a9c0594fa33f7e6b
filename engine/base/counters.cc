#include "engine/base/counters.h"

#include <algorithm>

namespace aethergraph {

Latency::Timer::Timer(Latency& latency)
    : latency_(metrics_enabled ? &latency : nullptr) {
  if (latency_ != nullptr) start_ = std::chrono::steady_clock::now();
}

Latency::Timer::~Timer() {
  if (latency_ == nullptr) return;
  latency_->Observe(std::chrono::steady_clock::now() - start_);
}

void Latency::Observe(Seconds time) {
  if (!metrics_enabled) return;
  ++buckets_[std::ranges::lower_bound(kBounds, time.count()) - kBounds.begin()];
  seconds_ += time.count();
}

}  // namespace aethergraph
