// Fuzzes the importer. The input is a bundle of files; see FuzzImport.

#include <sqlite3.h>
#include <zip.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "engine/import/import.h"
#include "engine/import/tables/guesses.h"
#include "engine/import/tables/spec.h"
#include "server/ingest/json_parser.h"
#include "tests/fuzz/arrow_stream.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

ImportOptions ChooseImportOptions(unsigned choice) {
  ImportOptions options;
  options.lines = choice & 1 ? LineFormat::kAdjacency : LineFormat::kEdges;
  options.undirected = options.dedupe = (choice & 2) != 0;
  if (choice & 4) options.columns = "src:a,dst:b,weight,time,relation";
  if (choice & 8) options.header = Header::kYes;
  if (choice & 16) options.separator = "::";
  if (choice & 32) options.time_digits = 3;
  if (choice & 64) options.comments = false;
  if (choice & 128) options.first_id = 1;
  options.open_parquet =
      [](const Path& path,
         ArrowArrayStream* stream) -> absl::StatusOr<uint64_t> {
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
      return absl::NotFoundError("there is no such file");
    }
    MakeArrowStream(ReadBytes(path), stream);
    return 0;
  };
  return options;
}

// Whether the text, if it is taken for a path, stays inside its directory.
bool StaysInside(std::string_view text) {
  return !text.starts_with('/') && !text.contains("..");
}

// Python parses a description's TOML, so JSON stands in for it here.
Setting SettingOf(std::string_view key, JsonValue json) {
  Setting setting = {std::string(key)};
  if (json.is_object()) {
    for (const auto& field : JsonObject(json)) {
      setting.children.push_back(SettingOf(field.key, field.value));
    }
  } else if (json.is_array()) {
    setting.value = Setting::List();
    for (const JsonValue item : JsonArray(json)) {
      setting.children.push_back(SettingOf("", item));
    }
  } else if (json.is_string()) {
    const std::string_view text = json.get_string();
    setting.value = std::string(StaysInside(text) ? text : "");
  } else if (json.is_int64()) {
    setting.value = json.get_int64().value();
  } else if (json.is_number()) {
    setting.value = json.get_double().value();
  } else if (json.is_bool()) {
    setting.value = json.get_bool().value();
  }
  return setting;
}

// Returns null if it is refused.
std::shared_ptr<const GraphSpec> SpecOf(std::string_view text,
                                        const Path& path) {
  JsonParser parser;
  const absl::StatusOr<JsonValue> json = parser.Parse(text);
  if (!json.ok()) return nullptr;
  const absl::StatusOr<GraphSpec> spec = ParseSpec(SettingOf("", *json), path);
  return spec.ok() ? std::make_shared<GraphSpec>(*spec) : nullptr;
}

// Runs each line as a statement, for a bounded time and on this file alone.
void WriteDatabase(const Path& path, std::string_view script) {
  sqlite3* database = nullptr;
  CHECK_EQ(sqlite3_open(path.c_str(), &database), SQLITE_OK);
  sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 1 << 17);
  sqlite3_progress_handler(database, 100'000, [](void*) { return 1; }, nullptr);
  sqlite3_exec(database, "BEGIN", nullptr, nullptr, nullptr);
  for (const std::string_view line : absl::StrSplit(script, '\n')) {
    sqlite3_exec(database, std::string(line).c_str(), nullptr, nullptr,
                 nullptr);
  }
  sqlite3_exec(database, "COMMIT", nullptr, nullptr, nullptr);
  sqlite3_close(database);
}

void AddToArchive(const Path& path, const std::string& member,
                  std::string_view bytes) {
  zip_t* const archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  if (archive == nullptr) return;
  zip_source_t* const source =
      zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
  if (zip_file_add(archive, member.c_str(), source, 0) < 0) {
    zip_source_free(source);
  }
  if (zip_close(archive) != 0) zip_discard(archive);
}

// Returns false if the name cannot be used.
bool AddFile(const Path& directory, std::string_view name,
             std::string_view bytes) {
  if (name.empty() || name.size() > 64 || !StaysInside(name) ||
      name.contains('\0') || name.ends_with('/')) {
    return false;
  }
  const auto [file, member] = std::pair<std::string, std::string>(
      absl::StrSplit(name, absl::MaxSplits('#', 1)));
  const Path path = directory / file;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error || !path.has_filename()) return false;
  if (!member.empty()) {
    AddToArchive(path, member, bytes);
  } else if (std::filesystem::exists(path, error)) {
    return false;
  } else if (path.extension() == ".sql") {
    WriteDatabase(path, bytes);
  } else {
    WriteBytes(path, bytes);
  }
  return true;
}

}  // namespace

// Each part of the input is a file's name, a line feed and its contents. The
// first file is the input, or else lies in it. Some names have a meaning:
//
//   x, y, xy     features, labels, or both; they may end in .parquet
//   spec         a description of tables, as JSON
//   A#B          the member B of the zip archive A, with a valid checksum
//   *.sql        the statements that make a SQLite database
//   *.parquet    an Arrow stream; see arrow_stream.h
void FuzzImport(std::string_view bytes) {
  ImportOptions options = ChooseImportOptions(TakeChoice(bytes));
  const TempDir temp;
  Path input;
  for (const std::string_view file : PartsOf(bytes)) {
    const auto [name, text] = std::pair<std::string_view, std::string_view>(
        absl::StrSplit(file, absl::MaxSplits('\n', 1)));
    if (!AddFile(temp.path(), name, text)) return;
    const Path path = temp / name;
    if (input.empty()) input = temp / name.substr(0, name.find('/'));
    if (path.stem() == "x") options.features = {{path}};
    if (path.stem() == "y") options.labels = {{path}};
    if (path.stem() == "xy") options.features = options.labels = {{path}};
    if (name != "spec") continue;
    options.tables = SpecOf(text, path);
    if (options.tables == nullptr) return;
  }
  Job job;
  absl::StatusOr<Imported> imported = Import(input, options, job);
  if (!imported.ok()) return;
  Exercise(*Store({std::move(imported->graph)}).Pin());
  if (options.tables == nullptr) GuessTables(input, options, job).IgnoreError();
}

}  // namespace aethergraph
