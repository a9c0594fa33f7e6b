// Reads the values of Arrow's arrays as cells.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_CELLS_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_CELLS_H_

#include <cstdint>
#include <vector>

#include "engine/import/formats/arrow_abi.h"
#include "engine/import/formats/typed_table.h"

namespace aethergraph {

// Describes a column. Only single values, and lists of those, are readable.
ColumnType TypeOf(const ArrowSchema& type);

// Returns the cell in `row`, looking it up if the array is dictionary-encoded.
// Nulls, lists and unreadable types give a missing cell.
Cell CellOf(const ArrowSchema& type, const ArrowArray& array, int64_t row);

bool HasNulls(const ArrowArray& array);

// Returns the number of items in `row` of a column of lists.
int64_t LengthOfList(const ArrowSchema& type, const ArrowArray& array,
                     int64_t row);

// Whether the type is made of lists, structs and readable values alone.
bool CanFlatten(const ArrowSchema& type);

// Appends all the values in `row` to `cells`, in order, and returns false if a
// list or a struct there is null. CanFlatten must hold for the type.
bool Flatten(const ArrowSchema& type, const ArrowArray& array, int64_t row,
             std::vector<Cell>& cells);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_CELLS_H_
