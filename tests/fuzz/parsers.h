// What the fuzzers run. Each feeds bytes to a parser and uses what it accepts.
// They may refuse anything; a crash, a sanitizer's report or a hang is a fault.
//
// Where a checksum would turn nearly every input away, they add a valid one.

#ifndef AETHERGRAPH_TESTS_FUZZ_PARSERS_H_
#define AETHERGRAPH_TESTS_FUZZ_PARSERS_H_

#include <string_view>
#include <vector>

#include "engine/sampling/query.h"
#include "engine/store/store.h"

namespace aethergraph {

void FuzzGraphFile(std::string_view bytes);
void FuzzFeatureFile(std::string_view bytes);
void FuzzDirectory(std::string_view bytes);
void FuzzLog(std::string_view bytes);
void FuzzSettings(std::string_view bytes);
void FuzzImport(std::string_view bytes);

void FuzzDatagram(std::string_view bytes);
void FuzzKafkaMessages(std::string_view bytes);
void FuzzRequest(std::string_view bytes);
void FuzzReply(std::string_view bytes);
void FuzzPeer(std::string_view bytes);

// A small data directory with some of everything, from $FUZZ_GRAPH.
const Path& FixturePath();
const DirectoryContents& Fixture();

// Within small bounds of size and time.
void Ask(const Snapshot& snapshot, const Query& query);

// Reads something of each type, direction and attribute.
void Exercise(const Snapshot& snapshot);

// Reads every byte, for ASan to check.
void Touch(const Array& array);

// Whether merging the graph is cheap. It rightly takes memory for each node.
bool IsSmall(const Schema& schema);

// An input that holds several messages or files has "\f\f" between them.
std::vector<std::string_view> PartsOf(std::string_view bytes);

// The first byte, which chooses among a parser's options.
inline unsigned TakeChoice(std::string_view& bytes) {
  if (bytes.empty()) return 0;
  const auto choice = static_cast<unsigned char>(bytes.front());
  bytes.remove_prefix(1);
  return choice;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_FUZZ_PARSERS_H_
