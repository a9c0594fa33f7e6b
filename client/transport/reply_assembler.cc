#include "client/transport/reply_assembler.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/base/status.h"
#include "proto/wire.h"

namespace aethergraph {

absl::Status ReplyAssembler::Add(const v1::Reply& reply) {
  if (reply.has_header() == std::exchange(started_, true)) {
    return Corrupt("a reply must have one header, in its first message");
  }
  if (reply.has_header()) {
    batch_.epoch = reply.header().epoch();
    batch_.run = reply.header().run();
  }
  for (const v1::ArrayHeader& array : reply.header().arrays()) {
    AG_RETURN_IF_ERROR(AddArray(array));
  }
  for (const std::string_view bytes : reply.chunk().Chunks()) {
    AG_RETURN_IF_ERROR(AddBytes(bytes));
  }
  return absl::OkStatus();
}

absl::Status ReplyAssembler::AddArray(const v1::ArrayHeader& header) {
  AG_ASSIGN_OR_RETURN(Field field, wire::Decode(header));
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      ByteSize(field.array.dtype, field.array.shape));
  if (header.has_shared_offset()) {
    if (region_ == nullptr) {
      return Corrupt("the reply uses shared memory that was not offered");
    }
    AG_ASSIGN_OR_RETURN(field.array.data,
                        region_->Take(header.shared_offset(), size, pool_));
  } else if (size > 0) {
    AG_ASSIGN_OR_RETURN(field.array.data, pool_.Allocate(size));
    unfilled_.push_back(field.array.data.bytes());
  }
  batch_.fields.push_back(std::move(field));
  return absl::OkStatus();
}

absl::Status ReplyAssembler::AddBytes(std::string_view bytes) {
  while (!bytes.empty()) {
    if (filling_ == unfilled_.size()) {
      return Corrupt("the reply is longer than its header says");
    }
    std::span<std::byte>& rest = unfilled_[filling_];
    const size_t size = std::min(bytes.size(), rest.size());
    std::memcpy(rest.data(), bytes.data(), size);
    bytes.remove_prefix(size);
    rest = rest.subspan(size);
    if (rest.empty()) ++filling_;
  }
  return absl::OkStatus();
}

absl::StatusOr<Batch> ReplyAssembler::Finish() && {
  if (!started_ || filling_ < unfilled_.size()) {
    return Corrupt("the reply ended early");
  }
  return std::move(batch_);
}

}  // namespace aethergraph
