// Force-included in sanitizer builds. Abseil, protobuf and gRPC change their
// object layouts when they detect a sanitizer, but the libraries we link were
// built without one. So let the detection run, then clear what it found.

#ifndef AETHERGRAPH_TOOLS_TOOLCHAIN_PREBUILT_ABI_H_
#define AETHERGRAPH_TOOLS_TOOLCHAIN_PREBUILT_ABI_H_

#include "absl/base/config.h"  // Protobuf relies on abseil's detection.
#include "grpc/support/port_platform.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
#undef GRPC_ASAN_ENABLED
#undef GRPC_TSAN_ENABLED

#endif  // AETHERGRAPH_TOOLS_TOOLCHAIN_PREBUILT_ABI_H_
