// Makes a valid Arrow stream out of any bytes. Arrow's C interface does not
// give the sizes of buffers, so a reader must trust them, and only valid arrays
// are a fair test. Each buffer is a heap block of its exact size, for ASan.

#ifndef AETHERGRAPH_TESTS_FUZZ_ARROW_STREAM_H_
#define AETHERGRAPH_TESTS_FUZZ_ARROW_STREAM_H_

#include <string>

#include "engine/import/formats/arrow_abi.h"

namespace aethergraph {

// The first line has the name and the type of each column, as words. A type is
// one of Arrow's format strings. That of a list is followed by the type of its
// items, "+s" by two types, and "dictionary" by those of its indexes and
// values. For example:
//
//   src l dst u tags +l u kind dictionary c u
//
// The remaining bytes are used, over and over, for the offsets, the nulls and
// the values of two batches.
void MakeArrowStream(const std::string& bytes, ArrowArrayStream* stream);

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_FUZZ_ARROW_STREAM_H_
