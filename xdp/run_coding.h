// The runs of events inside an AGEV datagram. See docs/ingest.md.

#ifndef AETHERGRAPH_XDP_RUN_CODING_H_
#define AETHERGRAPH_XDP_RUN_CODING_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/coding.h"
#include "engine/store/event.h"

namespace aethergraph {

// Version 2 adds external ids, and the actions after Action::kEnsureNodes.
inline constexpr uint8_t kNewestDatagramVersion = 2;

// Returns the oldest version of the format that can hold the run.
uint8_t VersionFor(const Events& run);

// Checks that the format can hold the run, given enough room.
absl::Status CheckRun(const Events& run);

// The bytes that a checked run takes. It refers to the run.
class RunSize {
 public:
  explicit RunSize(const Events& run);

  // The bytes that the run takes once, however many events it has.
  size_t fixed() const { return fixed_; }
  size_t OfLargestEvent() const;
  // Returns how many of the events from `first` on fit in `bytes`.
  uint64_t EventsThatFit(uint64_t first, size_t bytes) const;

 private:
  bool HasTexts() const;
  size_t OfEvent(uint64_t position) const;

  const Events& run_;
  size_t fixed_;
  size_t each_ = 0;  // The bytes of each event, apart from the text of its ids.
};

// Writes `count` events of a checked run, from `first` on.
void PutRun(Encoder& out, const Events& run, uint64_t first, uint64_t count);

// The result owns its arrays.
absl::StatusOr<Events> GetRun(Decoder& in, uint8_t version);

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_RUN_CODING_H_
