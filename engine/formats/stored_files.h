// Remembers which file each array of a graph was read from. Those arrays never
// change, so a checkpoint that meets one of them again keeps its file instead
// of writing a copy.

#ifndef AETHERGRAPH_ENGINE_FORMATS_STORED_FILES_H_
#define AETHERGRAPH_ENGINE_FORMATS_STORED_FILES_H_

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "engine/formats/manifest.h"
#include "engine/graph/csr.h"
#include "engine/memory/array.h"

namespace aethergraph {

class StoredFiles {
 public:
  void Add(const Array& column, Manifest::Column file);
  // This covers the offsets and neighbors. Edge ids are a column of their own.
  void Add(const Csr& index, std::string file);

  // These find an array by its address, never by its contents.
  std::optional<Manifest::Column> Find(const Array& column) const;
  std::optional<std::string> Find(const Csr& index) const;

  // Returns the entries whose files are among `names`.
  StoredFiles Among(std::span<const std::string> names) const;

 private:
  // Each entry holds its array, so that no other can take the same address.
  std::map<const std::byte*, std::pair<Array, Manifest::Column>> columns_;
  std::map<const std::byte*, std::pair<Csr, std::string>> indexes_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_STORED_FILES_H_
