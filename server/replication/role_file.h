// The file in which a daemon remembers its role across restarts.

#ifndef AETHERGRAPH_SERVER_REPLICATION_ROLE_FILE_H_
#define AETHERGRAPH_SERVER_REPLICATION_ROLE_FILE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/os/file_system.h"
#include "server/replication/records.pb.h"

namespace aethergraph {

// Returns an empty record if the directory has none.
absl::StatusOr<records::RoleFile> ReadRoleFile(const Path& directory);
absl::Status WriteRoleFile(const Path& directory,
                           const records::RoleFile& record);

// Returns the id by which a cluster knows this copy of the graph. It is never
// zero. A directory that is emptied, copied or restored gets another, since it
// may lack writes that the member had acknowledged.
absl::StatusOr<uint64_t> MemberId(const Path& directory,
                                  const records::RoleFile& record);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_ROLE_FILE_H_
