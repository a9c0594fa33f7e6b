#include "proto/parsing.h"

#include <algorithm>
#include <cstddef>
#include <new>

#include "grpcpp/support/proto_buffer_reader.h"

namespace aethergraph::wire {
namespace {

thread_local uint64_t parses_out_of_memory = 0;

// Ends the input early when little memory is left.
//
// Catching std::bad_alloc is not enough. Protobuf survives one while it grows
// an array or a string, but one while it creates a submessage leaves a wild
// pointer in the parent. And while memory is exhausted, any allocation inside
// gRPC on another thread aborts. So small allocations must not be the ones that
// fail.
class MemoryCheckingReader final : public grpc::ProtoBufferReader {
 public:
  using ProtoBufferReader::ProtoBufferReader;

  bool ran_low() const { return ran_low_; }

  bool Next(const void** data, int* size) override {
    if (!ran_low_ && ByteCount() >= next_check_) {
      next_check_ = ByteCount() + kBytesBetweenChecks;
      void* const spare = operator new(kSpareBytes, std::nothrow);
      ran_low_ = spare == nullptr;
      operator delete(spare);
    }
    if (ran_low_ || !ProtoBufferReader::Next(data, size)) return false;
    // A larger slice is handed out in pieces, so that checks come in between.
    withheld_ = std::max(0, *size - kBytesBetweenChecks);
    *size -= withheld_;
    ProtoBufferReader::BackUp(withheld_);
    return true;
  }

  void BackUp(int count) override {
    ProtoBufferReader::BackUp(withheld_ + count);
  }

 private:
  // Two bytes of input can become a submessage of over a hundred. The spare
  // memory covers that for the input between two checks, and leaves some for
  // other threads. It is never touched, so a check takes microseconds.
  static constexpr int kBytesBetweenChecks = 256 << 10;
  static constexpr size_t kSpareBytes = size_t{64} << 20;

  int64_t next_check_ = kBytesBetweenChecks;
  int withheld_ = 0;  // The bytes of the current slice not yet handed out.
  bool ran_low_ = false;
};

enum class Outcome : uint8_t { kParsed, kMalformed, kOutOfMemory };

Outcome TryParse(grpc::ByteBuffer& bytes,
                 google::protobuf::MessageLite& message) try {
  MemoryCheckingReader reader(&bytes);
  const bool parsed =
      reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
  if (reader.ran_low()) return Outcome::kOutOfMemory;
  return parsed ? Outcome::kParsed : Outcome::kMalformed;
} catch (const std::bad_alloc&) {
  return Outcome::kOutOfMemory;
}

}  // namespace

grpc::Status Parse(grpc::ByteBuffer& bytes,
                   google::protobuf::MessageLite& message) {
  const Outcome outcome = TryParse(bytes, message);
  bytes.Clear();
  if (outcome == Outcome::kParsed) return grpc::Status::OK;
  if (outcome == Outcome::kMalformed) {
    return {grpc::StatusCode::INTERNAL, "the message cannot be parsed"};
  }
  ++parses_out_of_memory;
  return {grpc::StatusCode::RESOURCE_EXHAUSTED, kNoMemoryToParse};
}

uint64_t ParsesOutOfMemoryOnThisThread() { return parses_out_of_memory; }

}  // namespace aethergraph::wire
