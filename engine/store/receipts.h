#ifndef AETHERGRAPH_ENGINE_STORE_RECEIPTS_H_
#define AETHERGRAPH_ENGINE_STORE_RECEIPTS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/formats/manifest.h"
#include "engine/os/process.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Returns a random idempotency key, for a write whose caller chose none.
std::string AutomaticKey();

// The results of the latest writes that had idempotency keys, kept to answer
// retries. Thread-safe.
//
// A client gives every write a key, but needs an automatic one only for a few
// seconds. So automatic keys are counted apart, and never push out chosen ones.
class Receipts {
 public:
  static constexpr size_t kKept = 65536;  // For each of the two kinds of key.

  explicit Receipts(const std::vector<Receipt>& stored = {});
  ~Receipts();

  // Does nothing if the key is empty or known.
  void Add(const std::string& key, const WriteResult& result);

  // Exchanges all receipts with those of `other`.
  void Swap(Receipts& other);

  // These two ignore writes after `epoch`, which may never be published.
  std::optional<WriteResult> Find(const std::string& key, uint64_t epoch) const;
  std::vector<Receipt> ToStored(uint64_t epoch) const;

 private:
  struct Kept;
  std::unique_ptr<Kept> kept_ ABSL_GUARDED_BY(ForkSafeMutex<Receipts>());
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RECEIPTS_H_
