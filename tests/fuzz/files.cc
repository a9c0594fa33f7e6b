#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "engine/formats/coding.h"
#include "engine/formats/column_file.h"
#include "engine/import/formats/agwal.h"
#include "engine/import/formats/npy.h"
#include "engine/import/import.h"
#include "engine/memory/memory.h"
#include "engine/store/recovery.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

// Into the heap, where ASan sees a read past the end.
ReadOptions InMemory(Validation validation) {
  return {Storage::kMemory, validation};
}

void LoadAndExercise(const Path& path) {
  for (const auto validation : {Validation::kHeaderOnly, Validation::kFull}) {
    if (const auto store = Store::Load(path, InMemory(validation));
        store.ok()) {
      Exercise(*(*store)->Pin());
    }
  }
}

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
  return options;
}

}  // namespace

void FuzzGraphFile(std::string_view bytes) {
  const TempDir temp;
  const Path path = WriteBytes(temp / "graph.bin", bytes);
  LoadAndExercise(path);
}

void FuzzFeatureFile(std::string_view bytes) {
  const TempDir temp;
  const Path path = WriteBytes(temp / "x", bytes);
  for (const auto& array : {ReadColumnFile(path, InMemory(Validation::kFull)),
                            ReadNpy(Must(ReadFile(path, Storage::kMemory)))}) {
    if (array.ok()) Touch(*array);
  }
}

void FuzzManifest(std::string_view bytes) {
  const TempDir temp;
  std::filesystem::copy(FixturePath(), temp.path());
  Encoder sealed;
  sealed.Raw(bytes);
  sealed.U32(Crc32c(sealed.bytes()));
  WriteBytes(temp / "MANIFEST", AsText(sealed.bytes()));
  LoadAndExercise(temp.path());
}

// As a whole log of either kind, and as the contents of a frame.
void FuzzLog(std::string_view bytes) {
  const TempDir temp;
  const Path raw = WriteBytes(temp / "raw", bytes);
  ReadLog(Must(ReadFile(raw, Storage::kMemory))).IgnoreError();
  ReadAgwal(raw, 16).IgnoreError();

  DirectoryContents contents = Fixture();
  CHECK_OK(Must(LogWriter::Create(FileSystem::Real(), temp / "log",
                                  contents.stored.epoch + 1, kNewestLogVersion))
               .Commit({{std::as_bytes(std::span(bytes))}}));
  contents.logs = {{"log", Must(ReadFile(temp / "log", Storage::kMemory))}};
  absl::StatusOr<Recovered> state = Recover(contents, std::nullopt, nullptr);
  if (state.ok()) Exercise(state->draft.state());
}

// Files, each as its name, a line feed, its contents and "\f\f". The first is
// the input, or else lies in it; those named x and y are features and labels,
// and xy is both.
void FuzzImport(std::string_view bytes) {
  ImportOptions options = ChooseImportOptions(TakeChoice(bytes));
  const TempDir temp;
  Path input;
  for (const std::string_view file : absl::StrSplit(bytes, "\f\f")) {
    const auto [name, text] = std::pair<std::string_view, std::string_view>(
        absl::StrSplit(file, absl::MaxSplits('\n', 1)));
    if (name.empty() || name.size() > 64 || name.starts_with('/') ||
        name.contains("..") || name.contains('\0')) {
      return;
    }
    std::error_code error;
    std::filesystem::create_directories((temp / name).parent_path(), error);
    if (error || std::filesystem::exists(temp / name, error)) return;
    WriteBytes(temp / name, text);
    if (input.empty()) input = temp / name.substr(0, name.find('/'));
    if (name == "x") options.features = {{temp / name}};
    if (name == "y") options.labels = {{temp / name}};
    if (name == "xy") options.features = options.labels = {{temp / name}};
  }
  Job job;
  absl::StatusOr<Imported> imported = Import(input, options, job);
  if (imported.ok()) Exercise(*Store({std::move(imported->graph)}).Pin());
}

}  // namespace aethergraph
