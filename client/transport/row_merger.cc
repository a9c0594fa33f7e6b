#include "client/transport/row_merger.h"

#include <algorithm>
#include <utility>

#include "absl/strings/cord.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "engine/memory/stream_copy.h"
#include "proto/wire.h"

namespace aethergraph {
namespace {

static_assert(kMaxShards <= UINT16_MAX);

absl::StatusOr<Buffer> AllocateResult(BlockPool& pool, DType dtype,
                                      const Shape& shape) {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  if (size <= LargestResult()) return pool.Allocate(size);
  return OverLimit("the rows take ", size,
                   " bytes, over the limit of a third of memory: ask for fewer "
                   "ids, neighbors or attributes");
}

}  // namespace

Division::Division(std::span<const int64_t> ids, uint32_t shards)
    : owners(ids.size()), shares(shards) {
  std::vector<size_t> sizes(shards);
  for (size_t i = 0; i < ids.size(); ++i) {
    // A node id has 32 bits, and any shard refuses one that has more.
    owners[i] = static_cast<uint16_t>(static_cast<NodeId>(ids[i]) % shards);
    ++sizes[owners[i]];
  }
  std::vector<int64_t*> ends(shards);
  for (uint32_t shard = 0; shard < shards; ++shard) {
    shares[shard].resize(sizes[shard]);
    ends[shard] = shares[shard].data();
  }
  for (size_t i = 0; i < ids.size(); ++i) *ends[owners[i]]++ = ids[i];
}

// One shard's reply, read an array at a time.
class RowMerger::Reply {
 public:
  explicit Reply(ReadCall& call) : call_(call) {}

  // Goes on to the next array, and returns all of it but its data.
  absl::StatusOr<Field> Open() {
    if (opened_ == 0) {
      if (!NextMessage()) return status_;
      header_ = message_->header();
    }
    if (opened_ == header_.arrays_size()) {
      return Corrupt("the reply lacks an attribute");
    }
    const v1::ArrayHeader& header = header_.arrays(opened_++);
    AG_ASSIGN_OR_RETURN(Field field, wire::Decode(header));
    array_ = field.array;
    AG_ASSIGN_OR_RETURN(left_, ByteSize(array_.dtype, array_.shape));
    if (!header.has_shared_offset()) return field;
    if (call_.region() == nullptr) {
      return Corrupt("the reply uses shared memory that was not offered");
    }
    AG_ASSIGN_OR_RETURN(
        array_.data,
        call_.region()->Take(header.shared_offset(), left_, call_.pool()));
    return field;
  }

  // Returns the next bytes of the open array, which must have some left. They
  // are valid until the next call. If there are none, `status` says why.
  [[gnu::noinline]] RowSpan NextPiece() {
    if (!array_.data.empty()) return array_.data.bytes();
    while (unread_.empty()) {
      if (chunk_ != absl::Cord::ChunkIterator()) {
        unread_ = std::as_bytes(std::span(*chunk_));
        ++chunk_;
      } else if (!NextMessage()) {
        return {};
      }
    }
    const RowSpan piece =
        unread_.first(std::min<uint64_t>(left_, unread_.size()));
    unread_ = unread_.subspan(piece.size());
    left_ -= piece.size();
    return piece;
  }
  const absl::Status& status() const { return status_; }

  // In place of NextPiece, returns the whole of the open array.
  absl::StatusOr<Array> Whole() {
    if (!array_.data.empty() || left_ == 0) return array_;
    Array whole = array_;
    AG_ASSIGN_OR_RETURN(whole.data, call_.pool().Allocate(left_));
    for (std::byte* end = whole.data.data(); left_ > 0;) {
      const RowSpan piece = NextPiece();
      if (piece.empty()) return status_;
      end = std::ranges::copy(piece, end).out;
    }
    return whole;
  }

  absl::Status Finish() {
    while (call_.Next() != nullptr) {
    }
    return call_.Finish();
  }

 private:
  bool NextMessage() {
    message_ = call_.Next();
    if (message_ != nullptr) {
      chunk_ = message_->chunk().chunk_begin();
      return true;
    }
    status_ = call_.Finish();
    status_.Update(Corrupt("the reply ended early"));
    return false;
  }

  ReadCall& call_;
  absl::Status status_;
  v1::ReplyHeader header_;
  int opened_ = 0;
  Array array_;        // The open one. It has data if it is in shared memory.
  uint64_t left_ = 0;  // The bytes of it that are yet to be read.
  const v1::Reply* message_ = nullptr;
  absl::Cord::ChunkIterator chunk_;  // The one after `unread_`.
  RowSpan unread_;
};

RowMerger::RowMerger(std::span<const std::shared_ptr<ReadCall>> calls)
    : replies_(calls.size()) {
  for (uint32_t shard = 0; shard < calls.size(); ++shard) {
    if (calls[shard] == nullptr) continue;
    replies_[shard] = std::make_unique<Reply>(*calls[shard]);
    asked_.push_back(shard);
  }
  pool_ = &calls[asked_.front()]->pool();
}

RowMerger::~RowMerger() = default;

RowMerger::Reply& RowMerger::Read(uint32_t shard) {
  last_read_ = shard;
  return *replies_[shard];
}

absl::StatusOr<Field> RowMerger::Next(const Division& division) {
  Field merged;
  for (const uint32_t shard : asked_) {
    AG_ASSIGN_OR_RETURN(const Field field, Read(shard).Open());
    if (shard == asked_.front()) merged = field;
    if (field.array.rows() != division.shares[shard].size() ||
        field.array.dtype != merged.array.dtype ||
        field.array.row_shape() != merged.array.row_shape()) {
      return Corrupt("the shards disagree about ", Quote(field.name));
    }
  }
  if (asked_.size() == 1) {
    AG_ASSIGN_OR_RETURN(merged.array, Read(asked_.front()).Whole());
  } else if (IsRagged(merged.array.dtype)) {
    AG_RETURN_IF_ERROR(MergeRagged(division, merged.array));
  } else {
    AG_RETURN_IF_ERROR(MergeDense(division, merged.array));
  }
  return merged;
}

absl::Status RowMerger::MergeDense(const Division& division, Array& out) {
  constexpr size_t kBytesAhead = 1024;
  out.shape[0] = division.owners.size();
  AG_ASSIGN_OR_RETURN(out.data, AllocateResult(*pool_, out.dtype, out.shape));
  if (out.data.empty()) return absl::OkStatus();
  const size_t row_bytes = out.row_bytes();
  std::vector<RowSpan> pieces(replies_.size());
  const bool complete = Vectorized([&](auto width) {
    StreamWriter<width()> writer(out.data.bytes());
    for (const uint16_t owner : division.owners) {
      RowSpan& piece = pieces[owner];
      // A row may straddle pieces.
      for (size_t needed = row_bytes; needed > 0;) {
        if (piece.empty()) [[unlikely]] {
          piece = Read(owner).NextPiece();
          if (piece.empty()) return false;
        }
        const size_t size = std::min(needed, piece.size());
        writer.Append(
            piece.data(), size,
            piece.data() + std::min(kBytesAhead, piece.size() - size));
        piece = piece.subspan(size);
        needed -= size;
      }
    }
    return true;
  });
  return complete ? absl::OkStatus() : Read(last_read_).status();
}

absl::Status RowMerger::MergeRagged(const Division& division, Array& out) {
  std::vector<Array> shares(replies_.size());
  for (const uint32_t shard : asked_) {
    AG_ASSIGN_OR_RETURN(shares[shard], Read(shard).Whole());
  }
  std::vector<uint64_t> taken(shares.size());
  const auto find = [&](uint64_t first, std::span<RowSpan> rows) {
    if (first == 0) std::ranges::fill(taken, 0);  // There are two passes.
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint16_t owner = division.owners[first + i];
      AG_ASSIGN_OR_RETURN(rows[i], RowAt(shares[owner], taken[owner]++));
    }
    return absl::OkStatus();
  };
  const DType dtype = out.dtype;
  AG_ASSIGN_OR_RETURN(
      out,
      PackRows(dtype, division.owners.size(), find, [&](const Shape& shape) {
        return AllocateResult(*pool_, dtype, shape);
      }));
  return absl::OkStatus();
}

absl::Status RowMerger::Finish() {
  for (const uint32_t shard : asked_) AG_RETURN_IF_ERROR(Read(shard).Finish());
  return absl::OkStatus();
}

}  // namespace aethergraph
