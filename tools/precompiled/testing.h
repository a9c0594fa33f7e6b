#include <fstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
