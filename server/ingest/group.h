// The one way from a stream into the store. All the messages that are waiting
// become one WriteBatch, so a busy stream shares each sync among many, and a
// quiet one waits for nothing. A message is admitted whole or not at all, and a
// bad one does not harm the rest of its group.

#ifndef AETHERGRAPH_SERVER_INGEST_GROUP_H_
#define AETHERGRAPH_SERVER_INGEST_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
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

// Counts each edge, each row and each other change as one event. Nodes that an
// external id creates are not counted apart.
uint64_t CountEvents(std::span<const Operation> operations);

class Group {
 public:
  // Has `fill` add to a new group in the writer's turn, perhaps on another
  // thread, and commits the group unless it is empty. `fill` must not write to
  // the store. An error means that the store takes no writes, or that memory
  // has run out.
  static absl::Status Commit(Store& store,
                             absl::FunctionRef<void(Group&)> fill);

  // Adds the message, if it fits the graph as the earlier messages leave it,
  // and returns its operations. They are valid until the next call.
  absl::StatusOr<std::span<const Operation>> Add(
      const Message& message, const Admission::RowFilter& filter = nullptr);

  // Adds the inserts of several messages, one edge each, with the effect of
  // adding them in turn. After an error, they must be added in turn.
  absl::StatusOr<std::span<const Operation>> AddJoined(const Events& inserts);

  bool empty() const { return admission_.size() == 0; }
  // Whether a message that Add has refused must be offered again to the next
  // group. Until it is committed, a group does not know how many edges its
  // deletes remove, which edges gain ids, or the rows of its new edges.
  bool ShouldRetry(const absl::Status& refusal) const {
    return changes_unknown_ || (absl::IsAborted(refusal) && !empty());
  }
  std::vector<CursorMove>& cursors() { return cursors_; }

 private:
  explicit Group(Admission& admission) : admission_(admission) {}

  absl::Status AddPart(const Operation& operation,
                       const Admission::RowFilter& filter);
  absl::Status AddPart(const Events& events,
                       const Admission::RowFilter& filter);
  bool TypeDependsOnDeletes(const Events& events) const;
  void NoteUnknownChanges(const Operation& operation);

  Admission& admission_;
  std::vector<Operation> resolved_;  // Reused for each part that has events.
  std::vector<CursorMove> cursors_;
  bool changes_unknown_ = false;
  // The default edge type, if the group may delete from it.
  std::optional<TypeId> shrunk_default_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_GROUP_H_
