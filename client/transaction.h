#ifndef AETHERGRAPH_CLIENT_TRANSACTION_H_
#define AETHERGRAPH_CLIENT_TRANSACTION_H_

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/source.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// Collects writes that take effect together, and resolves each against the
// graph as the earlier ones leave it (see engine/store/resolve.h). Ids are
// checked only by the commit. Thread-safe.
class Transaction {
 public:
  // Of transactions with the same `key`, unless it is empty, only the first
  // applies.
  Transaction(std::shared_ptr<Source> graph, std::string key)
      : graph_(std::move(graph)), key_(std::move(key)) {}

  // Whether the schema has been fetched. Inserts without attributes, deletes
  // and additions of nodes do not need it, which saves a call to a daemon.
  bool has_schema() const;

  // Calls `find`, such as FindType, on the schema with this transaction's
  // changes.
  absl::StatusOr<TypeId> Find(
      absl::FunctionRef<absl::StatusOr<TypeId>(const Schema&)> find,
      Cancelled cancelled);

  // Converts or copies the operation's arrays, so they may be borrowed. On an
  // error, the transaction is as it was.
  absl::Status Add(const Operation& operation, Cancelled cancelled);

  // Adds nodes and returns the first new id, for later writes to use. The
  // commit is ABORTED if another writer takes that id first.
  absl::StatusOr<uint64_t> ReserveNodes(uint32_t node_type, uint64_t count,
                                        Cancelled cancelled);

  // Call it once.
  absl::StatusOr<WriteResult> Commit(Cancelled cancelled);

 private:
  absl::Status FetchSchema(Cancelled cancelled) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status FetchEarlierIds(Cancelled cancelled) ABSL_LOCKS_EXCLUDED(mutex_);
  void Append(Operation operation) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Makes the operation's changes to our copy of the schema.
  void Track(const Operation& operation) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Adds `doubt_` to an error, which may be only its consequence.
  absl::Status Explain(const absl::Status& error) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<Source> graph_;
  const std::string key_;

  // It is never held during a call to the graph, whose `cancelled` may run a
  // signal handler that uses this transaction.
  mutable Mutex mutex_;
  std::vector<Operation> operations_ ABSL_GUARDED_BY(mutex_);
  bool has_schema_ ABSL_GUARDED_BY(mutex_) = false;
  Schema schema_ ABSL_GUARDED_BY(mutex_);
  // Why the first operation that did not fit `schema_` is likely to be refused.
  absl::Status doubt_ ABSL_GUARDED_BY(mutex_);
  // The node types whose counts we cannot know, since external ids may add
  // nodes.
  std::set<uint32_t> may_create_ ABSL_GUARDED_BY(mutex_);
  // What ReserveNodes has returned.
  std::vector<uint64_t> reserved_ ABSL_GUARDED_BY(mutex_);
  // What it returned to a committed transaction with the same key, if that has
  // been asked. A retry must use the same ids.
  std::optional<std::vector<uint64_t>> earlier_ids_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSACTION_H_
