// The primary's end of the call Follow.

#ifndef AETHERGRAPH_SERVER_REPLICATION_LOG_SENDER_H_
#define AETHERGRAPH_SERVER_REPLICATION_LOG_SENDER_H_

#include "absl/status/status.h"
#include "engine/store/store.h"
#include "proto/replication.grpc.pb.h"
#include "server/replication/feed.h"

namespace aethergraph {

using FollowStream =
    grpc::ServerReaderWriter<v1::FollowResponse, v1::FollowRequest>;

// Sends the log to a follower that has subscribed, until the stream ends. The
// frames have only the rows of `shard`. `directory` is that of the store.
absl::Status SendLog(Feed& feed, const Feed::Subscription& subscription,
                     const Store& store, const Path& directory, Shard shard,
                     FollowStream& stream);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_LOG_SENDER_H_
