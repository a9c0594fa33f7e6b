// The counters and histograms behind a process's metrics. Each metric is
// defined at namespace scope beside the code that it measures, so a program has
// the metrics of the libraries that it links. Their names must never change;
// docs/observing.md lists them.
//
// Counting takes no lock, and happens once per batch or commit, not per row.

#ifndef AETHERGRAPH_ENGINE_BASE_COUNTERS_H_
#define AETHERGRAPH_ENGINE_BASE_COUNTERS_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

namespace aethergraph {

// While this is false, nothing is counted or timed.
inline constinit std::atomic<bool> metrics_enabled = true;

// A base class that links all the metrics of one kind into a global list, so
// that an exporter can visit them. A metric is never unlinked, so it must have
// static storage duration.
template <class Metric>
class RegisteredMetric {
 public:
  RegisteredMetric(const RegisteredMetric&) = delete;

  static void ForEach(const auto& visit) {
    for (const RegisteredMetric* one = first_; one != nullptr;
         one = one->next_) {
      visit(static_cast<const Metric&>(*one));
    }
  }

  const char* const name;  // The exporter adds the product's prefix.
  const char* const help;

 private:
  friend Metric;

  RegisteredMetric(const char* name, const char* help) noexcept
      : name(name), help(help), next_(std::exchange(first_, this)) {}

  static inline constinit const RegisteredMetric* first_ = nullptr;
  const RegisteredMetric* const next_;
};

// A count of events, which only grows.
class Counter : public RegisteredMetric<Counter> {
 public:
  Counter(const char* name, const char* help) noexcept
      : RegisteredMetric(name, help) {}

  void Add(uint64_t count = 1) {
    if (metrics_enabled) value_ += count;
  }
  uint64_t value() const { return value_; }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// A histogram of how long something takes.
class Latency : public RegisteredMetric<Latency> {
 public:
  using Seconds = std::chrono::duration<double>;

  // The inclusive upper bound of each bucket, in seconds. One more bucket
  // counts the times above the last bound.
  static constexpr std::array kBounds = {
      1e-5, 2.5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
      0.05, 0.1,    0.25, 0.5,    1.0,  2.5,  10.0,   60.0, 600.0};

  // Records the time from its construction to its destruction.
  class Timer {
   public:
    explicit Timer(Latency& latency);
    Timer(const Timer&) = delete;
    ~Timer();

   private:
    Latency* const latency_;  // Null while metrics are off.
    std::chrono::steady_clock::time_point start_;
  };

  Latency(const char* name, const char* help) noexcept
      : RegisteredMetric(name, help) {}

  void Observe(Seconds time);

  // The number of times in each bucket (not cumulative), and the sum of all
  // times.
  const auto& buckets() const { return buckets_; }
  double seconds() const { return seconds_; }

 private:
  std::array<std::atomic<uint64_t>, kBounds.size() + 1> buckets_ = {};
  std::atomic<double> seconds_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_COUNTERS_H_
