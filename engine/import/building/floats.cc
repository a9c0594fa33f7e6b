#include "engine/import/building/floats.h"

#include <algorithm>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"

namespace aethergraph {

absl::StatusOr<Array> ToFloats(const Array& values, DType dtype, Job& job) {
  if (values.dtype == dtype) return values;
  if (values.dtype == DType::kQ8) return ConvertNumbers(values, dtype);
  constexpr size_t kStep = 1 << 16;
  const size_t from = SizeOf(values.dtype);
  const size_t to = SizeOf(dtype);
  const size_t count = values.data.size() / from;
  AG_ASSIGN_OR_RETURN(const Buffer floats, Allocate(count * to));
  job.Begin("narrowing", count);
  AG_RETURN_IF_ERROR(
      job.ForEach(RoundUp(count, kStep) / kStep, [&](size_t step) {
        const size_t first = step * kStep;
        std::vector<double> numbers(std::min(kStep, count - first));
        ReadNumbers({values.dtype,
                     {numbers.size()},
                     values.data.Slice(first * from, numbers.size() * from)},
                    {}, numbers);
        for (size_t i = first; const double number : numbers) {
          const absl::Status status =
              StoreFloat(number, dtype, floats.data() + i * to);
          if (!status.ok()) {
            return At(absl::StrCat("node ", i * from / values.row_bytes()),
                      status);
          }
          ++i;
        }
        return job.Advance(numbers.size());
      }));
  return Array{dtype, values.shape, floats};
}

}  // namespace aethergraph
