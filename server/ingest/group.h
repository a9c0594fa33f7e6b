// The one way from a stream into the store. All the messages that are waiting
// become one WriteBatch, so a busy stream shares each sync among many, and a
// quiet one waits for nothing. A message is admitted whole or not at all, and a
// bad one does not harm the rest of its group.

#ifndef AETHERGRAPH_SERVER_INGEST_GROUP_H_
#define AETHERGRAPH_SERVER_INGEST_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/event.h"
#include "engine/store/store.h"

namespace aethergraph {

// A group takes no further message once it has this many bytes of them. That
// bounds how long other writers wait for it.
inline constexpr size_t kGroupBytes = size_t{256} << 10;
// What a smaller one counts for, so that a flood of empty ones fills a group
// too.
inline constexpr size_t kLeastMessageBytes = 64;

// A datagram or JSON; or a Protobuf batch, which is in the store's own terms.
using Message = std::variant<std::vector<Events>, std::vector<Operation>>;

// Edges, rows and additions of nodes.
uint64_t CountEvents(const std::vector<Operation>& operations);

class Group {
 public:
  // Has `fill` add to a new group, and commits that unless it is empty. If a
  // change by another writer makes the store refuse it, `fill` is called again.
  // An error therefore means that the store takes no writes, or that memory has
  // run out.
  static absl::Status Commit(Store& store,
                             absl::FunctionRef<void(Group&)> fill);

  // The message's operations, checked against the graph as the earlier messages
  // leave it. The caller may remove rows from them, and then adds them.
  absl::StatusOr<std::vector<Operation>> Admit(const Message& message);
  void Add(std::vector<Operation> admitted);

  bool empty() const { return batch_.operations.empty(); }
  // After a delete, a type may be empty though it does not count as such, and a
  // message that is refused here may be admitted by the next group.
  bool has_deletes() const { return has_deletes_; }
  std::vector<CursorMove>& cursors() { return batch_.cursors; }

 private:
  explicit Group(Schema schema) : schema_(std::move(schema)) {}

  Schema schema_;
  Schema trial_;  // Kept, so that copying to it allocates nothing.
  WriteBatch batch_;
  bool has_deletes_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_GROUP_H_
