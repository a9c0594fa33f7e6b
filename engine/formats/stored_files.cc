#include "engine/formats/stored_files.h"

#include <set>
#include <string_view>

namespace aethergraph {
namespace {

bool IsSame(const Buffer& one, const Buffer& other) {
  return one.data() == other.data() && one.size() == other.size();
}

}  // namespace

void StoredFiles::Add(const Array& column, Manifest::Column file) {
  columns_[column.data.data()] = {column, std::move(file)};
}

void StoredFiles::Add(const Csr& index, std::string file) {
  indexes_[index.offsets.data()] = {index, std::move(file)};
}

std::optional<Manifest::Column> StoredFiles::Find(const Array& column) const {
  const auto found = columns_.find(column.data.data());
  if (found == columns_.end()) return std::nullopt;
  const auto& [read, file] = found->second;
  const bool same = read.dtype == column.dtype && read.shape == column.shape;
  return same ? std::optional(file) : std::nullopt;
}

std::optional<std::string> StoredFiles::Find(const Csr& index) const {
  const auto found = indexes_.find(index.offsets.data());
  if (found == indexes_.end()) return std::nullopt;
  const auto& [read, file] = found->second;
  const bool same = IsSame(read.offsets, index.offsets) &&
                    IsSame(read.neighbors, index.neighbors);
  return same ? std::optional(file) : std::nullopt;
}

StoredFiles StoredFiles::Among(std::span<const std::string> names) const {
  const std::set<std::string_view> present(names.begin(), names.end());
  StoredFiles among = *this;
  std::erase_if(among.columns_, [&](const auto& entry) {
    return !present.contains(entry.second.second.file);
  });
  std::erase_if(among.indexes_, [&](const auto& entry) {
    return !present.contains(entry.second.second);
  });
  return among;
}

}  // namespace aethergraph
