// clang-tidy reports nothing from inside a precompiled header, so this file has
// it read the headers that no other file reads by itself.

#include "engine/base/cancel.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/reader.h"
#include "engine/store/store.h"
#include "engine/threads/lazy.h"
