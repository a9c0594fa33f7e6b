#include "engine/os/settings_file.h"

#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/os/mapping.h"

namespace aethergraph {

absl::Status ForEachSetting(
    const std::filesystem::path& path,
    absl::FunctionRef<absl::Status(std::string_view)> visit) {
  // The mapping only checks the file. Reading through it would end the process
  // with SIGBUS if the file were rewritten meanwhile.
  AG_ASSIGN_OR_RETURN(const Buffer file, At(path.native(), MapFile(path)));
  constexpr size_t kMaxBytes = size_t{16} << 20;
  if (file.size() > kMaxBytes) {
    return OverLimit(path.native(), " is larger than ", kMaxBytes, " bytes");
  }
  std::ostringstream copy;
  copy << std::ifstream(path).rdbuf();
  const std::string_view text = absl::StripPrefix(copy.view(), "\ufeff");
  if (text.contains('\0')) return Invalid(path.native(), " is not UTF-8 text");
  const char newline = text.contains('\n') ? '\n' : '\r';
  for (int number = 1; std::string_view line : absl::StrSplit(text, newline)) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && !line.starts_with('#')) {
      AG_RETURN_IF_ERROR(
          At(absl::StrCat(path.native(), ", line ", number), visit(line)));
    }
    ++number;
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
