// Fuzzes what a daemon reads at its start, and what other daemons send.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/time/clock.h"
#include "client/transport/row_merger.h"
#include "engine/os/cgroup.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/credentials.h"
#include "proto/replication.grpc.pb.h"
#include "server/ingest/kafka_client.h"
#include "server/replication/log_receiver.h"
#include "server/replication/role_file.h"
#include "server/retention.h"
#include "spdlog/spdlog.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"
#include "xdp/datagram.h"

namespace aethergraph {
namespace {

// A server on loopback, which answers with the messages that it was given.
class Peer {
 public:
  Peer() {
    spdlog::set_level(spdlog::level::off);
    int port = 0;
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0",
                                    grpc::InsecureServerCredentials(), &port)
                  // LeakSanitizer takes a thread that is ending for a leak.
                  .SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 1000)
                  .RegisterService(&primary_)
                  .RegisterService(&shard_)
                  .BuildAndStart();
    channel_ = Must(Channel::Open(absl::StrCat("127.0.0.1:", port), {}));
  }

  // `lineage` is that of the primary, unless the first message says otherwise.
  const Channel& Expect(std::string_view bytes, const Lineage& lineage = {}) {
    const MutexLock lock(mutex_);
    script_ = {std::string(bytes), lineage};
    return *channel_;
  }

 private:
  struct Script {
    std::string bytes;
    Lineage lineage;
  };

  // A call may outlive its input, and so takes a copy.
  Script script() {
    const MutexLock lock(mutex_);
    return script_;
  }

  template <class Message>
  static std::vector<Message> MessagesIn(std::string_view bytes) {
    std::vector<Message> messages;
    for (const std::string_view part : PartsOf(bytes)) {
      if (Message one; one.ParseFromString(part)) messages.push_back(one);
    }
    return messages;
  }

  struct Primary final : v1::ReplicationService::Service {
    explicit Primary(Peer& peer) : peer(peer) {}

    grpc::Status Follow(
        grpc::ServerContext*,
        grpc::ServerReaderWriter<v1::FollowResponse, v1::FollowRequest>* stream)
        override {
      const auto [bytes, lineage] = peer.script();
      v1::FollowRequest request;
      stream->Read(&request);
      bool is_first = true;
      for (auto& message : MessagesIn<v1::FollowResponse>(bytes)) {
        if (std::exchange(is_first, false) && !message.has_lineage()) {
          v1::Lineage& told = *message.mutable_lineage();
          told.set_identity(lineage.identity);
          told.set_epoch(lineage.epoch);
          told.mutable_runs()->insert(lineage.runs.begin(), lineage.runs.end());
        }
        // A follower rightly makes room for a frame, on disk if it must.
        for (v1::FramePiece& piece : *message.mutable_frames()) {
          piece.set_size(std::min<uint64_t>(piece.size(), 16 << 20));
        }
        stream->Write(message);
        if (!message.more() && !stream->Read(&request)) break;
      }
      return grpc::Status::OK;
    }

    Peer& peer;
  };

  struct RowOwner final : v1::GraphService::Service {
    explicit RowOwner(Peer& peer) : peer(peer) {}

    grpc::Status GetVersion(grpc::ServerContext*, const v1::GetVersionRequest*,
                            v1::GetVersionResponse* response) override {
      response->set_protocol(2);
      return grpc::Status::OK;
    }
    grpc::Status Backup(grpc::ServerContext*, const v1::BackupRequest*,
                        grpc::ServerWriter<v1::FilePiece>* stream) override {
      for (const auto& piece : MessagesIn<v1::FilePiece>(peer.script().bytes)) {
        stream->Write(piece);
      }
      return grpc::Status::OK;
    }
    // Two shards take the messages in turn. The node type says which this is.
    grpc::Status Read(grpc::ServerContext*, const v1::ReadRequest* request,
                      grpc::ServerWriter<v1::Reply>* stream) override {
      const auto replies = MessagesIn<v1::Reply>(peer.script().bytes);
      for (size_t i = request->rows().parts(0).node_type(); i < replies.size();
           i += 2) {
        stream->Write(replies[i]);
      }
      return grpc::Status::OK;
    }

    Peer& peer;
  };

  Mutex mutex_;
  Script script_ ABSL_GUARDED_BY(mutex_);
  Primary primary_{*this};
  RowOwner shard_{*this};
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Channel> channel_;
};

class DeafListener final : public FollowListener {
  void OnMatched(uint64_t) override {}
  void OnCommitted(uint64_t) override {}
  void OnCurrent(std::chrono::steady_clock::time_point) override {}
};

// Whatever a primary sends, the follower's directory must still open.
void FollowAndExercise(Peer& peer, std::string_view bytes, bool may_take_back) {
  const TempDir temp;
  std::filesystem::copy(FixturePath(), temp.path());
  const LiveOptions options = {.auto_checkpoint = false, .may_follow = true};
  {
    const std::shared_ptr<Store> store =
        Must(Store::Open(temp.path(), options));
    DeafListener listener;
    // Both sides may be waiting, which the follower would put up with for long.
    const absl::Time deadline = absl::Now() + absl::Milliseconds(200);
    ReceiveLog(*store, peer.Expect(bytes, store->LineageOf(*store->Pin())),
               /*member=*/1, {.may_take_back = may_take_back}, listener,
               [&] { return absl::Now() > deadline; })
        .IgnoreError();
  }
  Exercise(*Must(Store::Load(temp.path()))->Pin());
}

void MergeRows(Peer& peer, std::string_view bytes) {
  static const absl::NoDestructor pool(Must(BlockPool::Create(64 << 20)));
  const Channel& channel = peer.Expect(bytes);
  std::vector<std::shared_ptr<ReadCall>> calls;
  for (const uint32_t shard : {0, 1}) {
    v1::ReadRequest request;
    request.mutable_rows()->add_parts()->set_node_type(shard);
    calls.push_back(std::make_shared<ReadCall>(
        channel, request, nullptr, **pool, nullptr, NeverCancelled));
  }
  constexpr int64_t kIds[] = {0, 1, 2};
  const Division division(kIds, 2);
  RowMerger merger(calls);
  for (auto field = merger.Next(division); field.ok();
       field = merger.Next(division)) {
    Touch(field->array);
  }
}

// Each part of the input is one of the files that state the limits.
void ReadCgroups(const Path& root, std::string_view bytes) {
  constexpr const char* kFiles[] = {"proc/self/mountinfo",
                                    "proc/self/cgroup",
                                    "c/a/memory.max",
                                    "c/a/cpu.max",
                                    "c/a/memory.limit_in_bytes",
                                    "c/a/cpu.cfs_quota_us",
                                    "c/a/cpu.cfs_period_us"};
  if (bytes.contains("..")) return;
  const std::vector<std::string_view> parts = PartsOf(bytes);
  for (size_t i = 0; i < std::min(parts.size(), std::size(kFiles)); ++i) {
    std::filesystem::create_directories((root / kFiles[i]).parent_path());
    WriteBytes(root / kFiles[i], parts[i]);
  }
  CHECK_GT(ReadCgroupLimits(root).cores, 0);
}

}  // namespace

void FuzzSettings(std::string_view bytes) {
  const TempDir temp;
  const unsigned choice = TakeChoice(bytes);
  std::filesystem::create_directory(temp / kReplicationFolder);
  const Path path = WriteBytes(temp / kReplicationFolder / "role", bytes);
  switch (choice % 5) {
    case 0:
      ReadTokens(path).IgnoreError();
      DatagramKey::Read(path).IgnoreError();
      return KafkaSettings().Read(path).IgnoreError();
    case 1:
      return ReadTlsFiles(path, path, path).IgnoreError();
    case 2:
      return ReadRoleFile(temp.path()).IgnoreError();
    case 3:
      return ReadCgroups(temp.path(), bytes);
    default:
      Shard::Parse(bytes).IgnoreError();
      KafkaSettings::Parse(bytes).IgnoreError();
      return Retention::Check({{std::string(bytes)}}).IgnoreError();
  }
}

// The parts of the input are a primary's messages, or the replies of shards.
void FuzzPeer(std::string_view bytes) {
  static absl::NoDestructor<Peer> peer;
  const unsigned choice = TakeChoice(bytes);
  if (choice & 1) return MergeRows(*peer, bytes);
  FollowAndExercise(*peer, bytes, (choice & 2) != 0);
}

}  // namespace aethergraph
