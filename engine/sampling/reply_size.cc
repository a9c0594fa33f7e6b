#include "engine/sampling/reply_size.h"

#include <algorithm>
#include <cstddef>

namespace aethergraph {

absl::Status ReplySize::CheckRoomFor(TypeId type, ByteCount count) const {
  // The count is capped so that the product cannot overflow.
  return context_.CheckReplySize(
      bytes_ + BytesEach(type) * std::min<ByteCount>(count, UINT64_MAX));
}

ByteCount ReplySize::BytesEach(TypeId type) const {
  // A node has an id and perhaps a tree. An edge has two ends and an id.
  const size_t node_arrays = options_.has_trees() ? 2 : 1;
  ByteCount each =
      ByteCount{sizeof(int64_t)} * (type.kind == Kind::kNode ? node_arrays : 3);
  for (const AttributeInfo& attribute : schema_[type].attributes) {
    if (options_.Includes(schema_, type, attribute)) {
      each += attribute.row_bytes();
    }
  }
  return each;
}

}  // namespace aethergraph
