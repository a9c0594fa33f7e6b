#include "engine/store/stored_epoch.h"

#include <vector>

#include "engine/base/status.h"
#include "engine/formats/graph_io.h"
#include "engine/formats/log_file.h"
#include "engine/store/batch_coding.h"

namespace aethergraph {

absl::StatusOr<uint64_t> StoredEpoch(const Path& path) {
  AG_ASSIGN_OR_RETURN(
      const DirectoryContents contents,
      LoadGraph(path, {Storage::kMmap, Validation::kHeaderOnly}));
  if (contents.logs.empty()) return contents.stored.epoch;
  const MappedFile& last = contents.logs.back();
  AG_ASSIGN_OR_RETURN(const LogContents log,
                      At(last.path.native(), ReadLog(last.bytes)));
  uint64_t epoch = log.first_epoch - 1;
  for (const LogContents::Frame& frame : log.frames) {
    AG_ASSIGN_OR_RETURN(const std::vector<WriteBatch> batches,
                        At(last.path.native(), DecodeFrame(frame.payload)));
    epoch += batches.size();
  }
  return epoch;
}

}  // namespace aethergraph
