#ifndef AETHERGRAPH_ENGINE_STORE_RECEIPTS_H_
#define AETHERGRAPH_ENGINE_STORE_RECEIPTS_H_

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/formats/manifest.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The results of the latest writes that had idempotency keys.
class Receipts {
 public:
  static constexpr size_t kKept = 65536;

  explicit Receipts(const std::vector<Receipt>& stored = {}) {
    for (const Receipt& receipt : stored) {
      Add(receipt.key, {receipt.epoch, receipt.first_nodes});
    }
  }

  std::optional<WriteResult> Find(const std::string& key) const {
    const auto found = results_.find(key);
    return found == results_.end() ? std::nullopt
                                   : std::optional(found->second);
  }

  void Add(const std::string& key, const WriteResult& result) {
    if (key.empty() || !results_.emplace(key, result).second) return;
    keys_.push_back(key);
    if (keys_.size() <= kKept) return;
    results_.erase(keys_.front());
    keys_.pop_front();
  }

  std::vector<Receipt> ToStored() const {
    std::vector<Receipt> stored;
    stored.reserve(keys_.size());
    for (const std::string& key : keys_) {
      stored.push_back(
          {key, results_.at(key).epoch, results_.at(key).first_nodes});
    }
    return stored;
  }

 private:
  std::unordered_map<std::string, WriteResult> results_;
  std::deque<std::string> keys_;  // Oldest first.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RECEIPTS_H_
