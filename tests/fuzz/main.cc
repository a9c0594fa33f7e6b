// libFuzzer's entry point. $FUZZ_PARSER says which parser gets the bytes.

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>

#include "absl/log/check.h"
#include "tests/fuzz/parsers.h"

namespace {

// libFuzzer's timer would otherwise make std::filesystem::copy fail with EINTR.
void RestartCallsAfterAlarms() {
  struct sigaction action = {};
  sigaction(SIGALRM, nullptr, &action);
  action.sa_flags |= SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace ag = aethergraph;
  static const auto parse = [] {
    RestartCallsAfterAlarms();
    const char* const name = std::getenv("FUZZ_PARSER");
    CHECK(name != nullptr) << "run this by ./dev fuzz";
    return std::map<std::string_view, void (*)(std::string_view)>{
        {"graph", ag::FuzzGraphFile},
        {"features", ag::FuzzFeatureFile},
        {"directory", ag::FuzzDirectory},
        {"log", ag::FuzzLog},
        {"settings", ag::FuzzSettings},
        {"text", ag::FuzzImport},
        {"shards", ag::FuzzImport},
        {"tables", ag::FuzzImport},
        {"sqlite", ag::FuzzImport},
        {"arrow", ag::FuzzImport},
        {"datagram", ag::FuzzDatagram},
        {"kafka", ag::FuzzKafkaMessages},
        {"request", ag::FuzzRequest},
        {"reply", ag::FuzzReply},
        {"peer", ag::FuzzPeer}}
        .at(name);
  }();
  parse({reinterpret_cast<const char*>(data), size});
  return 0;
}
