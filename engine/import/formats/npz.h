// Reads the archives that numpy.savez and numpy.savez_compressed write.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPZ_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPZ_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/import/formats/npy.h"
#include "engine/os/file_system.h"
#include "engine/threads/job.h"

struct zip;

namespace aethergraph {

// An open archive, for one thread. Errors name the file and the array.
class Npz {
 public:
  static absl::StatusOr<Npz> Open(const Path& path);

  // The names of the arrays, in sorted order.
  const std::vector<std::string>& names() const { return names_; }
  // Names an array for a message, as in "data.npz, node_feat".
  std::string Place(const std::string& name) const;

  absl::StatusOr<NpyHeader> Header(const std::string& name) const;

  // Unpacks an array into memory that the MemoryBudget counts, as a new stage
  // of `job`.
  absl::StatusOr<Array> Read(const std::string& name, Job& job) const;

  // Does the same without keeping the array. `visit` gets its elements in their
  // stored order, as short one-dimensional arrays that last only for the call.
  absl::Status Scan(const std::string& name, Job& job,
                    absl::FunctionRef<absl::Status(const Array&)> visit) const;

 private:
  Npz(Path path, zip* archive);

  Path path_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<std::string> names_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPZ_H_
