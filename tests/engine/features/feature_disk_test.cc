#include "engine/features/feature_disk.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <array>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "engine/base/status.h"
#include "engine/formats/column_file.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

class FeatureDiskTest : public testing::Test {
 protected:
  void SetUp() override {
    const absl::Status why = ReadRing::Create(false).status();
    if (!why.ok() && std::getenv("CI") == nullptr) GTEST_SKIP() << why;
  }

  // Writes random rows of `dim` float16s, and opens them with io_uring.
  Array Open(uint64_t rows, uint64_t dim, const DiskOptions& disk) {
    std::vector<uint16_t> values(rows * dim);
    for (Random random(dim); uint16_t& value : values) {
      value = random.Below(1 << 16);
    }
    std::filesystem::remove(path_);
    CHECK_OK(WriteColumnFile(FileSystem::Real(), path_,
                             ArrayOf(DType::kFloat16, values, {rows, dim})));
    options_ = Must(ReadOptions::Parse("io_uring", "auto", disk));
    return Must(ReadColumnFile(path_, options_));
  }

  static absl::StatusOr<std::string> Read(const Array& column, const Ids& ids) {
    std::string out(ids.size() * column.row_bytes(), '\0');
    std::vector<RowReader::Request> requests(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      requests[i] = {
          static_cast<uint64_t>(ids[i]),
          reinterpret_cast<std::byte*>(&out[i * column.row_bytes()])};
    }
    AG_RETURN_IF_ERROR(column.reader->Read(requests));
    return out;
  }

  static std::string Mapped(const Array& column, const Ids& ids) {
    std::string out;
    for (const int64_t id : ids) {
      out += BytesOf(
          column.data.Slice(id * column.row_bytes(), column.row_bytes()));
    }
    return out;
  }

  const TempDir temp_;
  const Path path_ = temp_ / "x.feat";
  ReadOptions options_;
};

TEST_F(FeatureDiskTest, GivesTheFilesBytesForAnyRowSizeAndCache) {
  for (const uint64_t dim : {1, 100, 256, 2049, 40'000}) {
    const uint64_t rows = 1'000'000 / dim + 1;
    for (const DiskOptions disk :
         {DiskOptions{0}, {300'000}, {300'000, true}}) {
      const Array column = Open(rows, dim, disk);
      std::vector<std::jthread> threads;
      threads.reserve(3);
      for (uint64_t seed = 0; seed < 3; ++seed) {
        threads.emplace_back([&, seed] {
          Random random(seed);
          for (const size_t count : {0, 1, 300, 40}) {
            Ids ids = RandomIds(count, rows, random);
            ids.push_back(static_cast<int64_t>(rows) - 1);
            EXPECT_TRUE(Must(Read(column, ids)) == Mapped(column, ids)) << dim;
          }
        });
      }
    }
  }
}

TEST_F(FeatureDiskTest, JoinsNeighborsIntoOneRead) {
  const Array column = Open(1000, 256, {0});
  ASSERT_OK(Read(column, {7, 900, 5, 6, 5}));
  EXPECT_EQ(options_.disk->stats().reads, 2);
  EXPECT_EQ(options_.disk->stats().misses, 5);
}

TEST_F(FeatureDiskTest, HotRowsOutlastAScan) {
  const Array column = Open(20'000, 64, {2000 * 128});
  Random random(1);
  const Ids hot = RandomIds(300, 20'000, random);
  for (int round = 0; round < 10; ++round) {
    ASSERT_OK(Read(column, hot));
    ASSERT_OK(Read(column, RandomIds(1500, 20'000, random)));
  }
  const uint64_t before = options_.disk->stats().hits;
  ASSERT_OK(Read(column, hot));
  EXPECT_GT(options_.disk->stats().hits - before, 270);
}

TEST_F(FeatureDiskTest, AShortReadReachesTheCallerAndSpoilsNothing) {
  const Array column = Open(1000, 100, {1 << 20});
  std::filesystem::resize_file(path_, 512 + 500 * 200 + 50);
  for (const int64_t row : {500, 999}) {
    EXPECT_THAT(Read(column, {3, row}),
                Fails(StatusCode::kDataLoss, "x.feat", "short read"));
  }
  EXPECT_EQ(Must(Read(column, {3, 499})), Mapped(column, {3, 499}));
}

// Their completions show before the polling thread has freed their entries.
TEST_F(FeatureDiskTest, ReadsThatEndAtOnceFindRoomInAPolledQueue) {
  const DirectFile zeros = {Descriptor(open("/dev/zero", O_RDONLY)), 512};
  const std::vector<ReadRing::Range> ranges(4 * ReadRing::kDepth, {0, 512});
  const std::unique_ptr<ReadRing> ring = Must(ReadRing::Create(true));
  size_t done = 0;
  for (int round = 0; round < 2000; ++round) {
    ASSERT_OK(ring->Read(zeros, ranges, 512, [&](size_t, auto) { ++done; }));
  }
  EXPECT_EQ(done, 2000 * ranges.size());
}

TEST_F(FeatureDiskTest, ThreadsShareRingsWhenNoMoreCanBeMade) {
  const Array column = Open(20'000, 64, {0});
  Random random(1);
  const Ids ids = RandomIds(300, 20'000, random);
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  const absl::Cleanup restore = [&] { setrlimit(RLIMIT_NOFILE, &files); };
  const rlimit none = {0, files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_OK(Read(column, ids)); });
  }
}

TEST_F(FeatureDiskTest, ADeletedFileDoesNotMakeTheDiskUnavailable) {
  const Array column = Open(10, 300, {});
  std::filesystem::remove(path_);
  EXPECT_THAT(options_.disk->Open(path_, 0, column, column.data.size()),
              Fails(StatusCode::kNotFound, "No such file"));
  EXPECT_OK(options_.disk->unavailable());
}

TEST_F(FeatureDiskTest, AnIoErrorReachesTheCaller) {
  const DirectFile unreadable = {
      Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT, 0600)), 512};
  const std::vector<ReadRing::Range> ranges(300, {1024, 1100});
  EXPECT_THAT(
      Must(ReadRing::Create(false))
          ->Read(unreadable, ranges, 512, [](size_t, auto) { FAIL(); }),
      Fails(StatusCode::kDataLoss, "offset 1024", "Bad file descriptor"));
}

}  // namespace
}  // namespace aethergraph
