// The one way from a stream into the store. All the messages that are waiting
// become one WriteBatch, so a busy stream shares each sync among many, and a
// quiet one waits for nothing. A message is admitted whole or not at all, and a
// bad one does not harm the rest of its group.

#ifndef AETHERGRAPH_SERVER_INGEST_GROUP_H_
#define AETHERGRAPH_SERVER_INGEST_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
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
// A smaller message counts as this many bytes, so that a flood of empty
// messages fills a group too.
inline constexpr size_t kLeastMessageBytes = 64;

// A datagram or a JSON message holds events. A Protobuf message holds
// operations, which need no resolving.
using Message = std::variant<std::vector<Events>, std::vector<Operation>>;

// Counts each edge, each row and each addition of nodes as one event.
uint64_t CountEvents(const std::vector<Operation>& operations);

class Group {
 public:
  // Has `fill` add to a new group, and commits that unless it is empty. If a
  // change by another writer makes the store refuse it, `fill` is called again.
  // An error therefore means that the store takes no writes, or that memory has
  // run out.
  static absl::Status Commit(Store& store,
                             absl::FunctionRef<void(Group&)> fill);

  // Returns the message's operations, checked against the graph as the earlier
  // messages leave it. The caller may remove rows, and then passes them to Add.
  absl::StatusOr<std::vector<Operation>> Admit(const Message& message);
  void Add(std::vector<Operation> admitted);

  bool empty() const { return batch_.operations.empty(); }
  // A group does not know how many edges its deletes remove, so a type may be
  // empty while its count is not zero. If a message is refused after a delete,
  // the caller must therefore offer it again to the next group.
  bool has_deletes() const { return has_deletes_; }
  std::vector<CursorMove>& cursors() { return batch_.cursors; }

 private:
  explicit Group(Schema schema) : schema_(std::move(schema)) {}

  absl::Status AdmitPart(const Operation& operation,
                         std::vector<Operation>& admitted);
  absl::Status AdmitPart(const Events& events,
                         std::vector<Operation>& admitted);
  bool TypeDependsOnDeletes(const Events& events);

  Schema schema_;  // The schema after the messages admitted so far.
  // The copy that a message changes until it is admitted whole. It is a member
  // so that copying to it allocates nothing.
  Schema trial_;
  WriteBatch batch_;
  bool has_deletes_ = false;
  // The default edge type, if the group deletes from it.
  std::optional<TypeId> shrunk_default_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_GROUP_H_
