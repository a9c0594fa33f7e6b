#include "engine/import/text/parts.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Returns a key that orders names by the values of the numbers in them. Each
// run of digits loses its leading zeros, and is preceded by its length.
std::string SortKey(std::string_view name) {
  std::string key;
  while (!name.empty()) {
    std::string_view digits =
        name.substr(0, name.find_first_not_of("0123456789"));
    if (digits.empty()) {
      key += name[0];
      name.remove_prefix(1);
      continue;
    }
    name.remove_prefix(digits.size());
    while (digits.starts_with('0')) digits.remove_prefix(1);
    key += '0';
    key += static_cast<char>(digits.size());
    key += digits;
  }
  return key;
}

// Returns what the names of all parts of a table share. Spark's names also hold
// a random id, which differs between the jobs that appended to the table.
std::string Family(std::string_view name) {
  if (name.starts_with("part-")) return "part-";
  std::string family(absl::StripSuffix(absl::StripSuffix(name, ".gz"), ".zst"));
  std::erase_if(family, absl::ascii_isdigit);
  return family;
}

// Adds the files in `folder / below`, and in its partitions, to `parts`.
absl::Status Collect(const Path& folder, const Path& below, Parts& parts) {
  AG_ASSIGN_OR_RETURN(std::vector<std::string> names,
                      ListDirectory(folder / below));
  if (std::ranges::contains(names, "_temporary") &&
      !std::ranges::contains(names, "_SUCCESS")) {
    return Invalid(folder.native(),
                   " has _temporary and no _SUCCESS: the job that writes it "
                   "has not finished");
  }
  std::multimap<std::string, std::string> sorted;
  std::ranges::sort(names);
  for (const std::string& name : names) sorted.emplace(SortKey(name), name);
  for (const auto& [key, name] : sorted) {
    std::error_code error;
    const Path path = folder / below / name;
    const bool is_folder = std::filesystem::is_directory(path, error);
    if (is_folder && name.contains('=') && !name.starts_with('.')) {
      std::string column = name.substr(0, name.find('='));
      if (!std::ranges::contains(parts.partition_columns, column)) {
        parts.partition_columns.push_back(std::move(column));
      }
      AG_RETURN_IF_ERROR(Collect(folder, below / name, parts));
    } else if (name.starts_with('_') || name.starts_with('.')) {
      continue;
    } else if (is_folder || std::ranges::none_of(name, absl::ascii_isdigit) ||
               (!parts.files.empty() &&
                Family(name) !=
                    Family(Path(parts.files[0]).filename().native()))) {
      return Invalid(
          folder.native(), " is not a folder of numbered parts, since it has ",
          Quote((below / name).native()),
          "; nor is it Parquet, or in OGB's layout. Name one file, or for "
          "shards their metadata file");
    } else {
      parts.files.push_back(below / name);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Parts> ListParts(const Path& folder) {
  Parts parts;
  AG_RETURN_IF_ERROR(Collect(folder, {}, parts));
  if (parts.files.empty()) {
    return Invalid(folder.native(), ": there are no parts in the folder");
  }
  for (const std::string& name : parts.files) {
    for (const std::string_view codec :
         {".bz2", ".deflate", ".lz4", ".snappy", ".xz"}) {
      if (!name.ends_with(codec)) continue;
      return Invalid((folder / name).native(), ": ", codec,
                     " is not read; compress the parts by gzip or zstd");
    }
  }
  return parts;
}

}  // namespace aethergraph
