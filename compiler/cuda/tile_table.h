// Which tile a matrix product takes, by its type, its sizes and the card.

#ifndef COMPILER_CUDA_TILE_TABLE_H_
#define COMPILER_CUDA_TILE_TABLE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"

namespace ingot::cuda {

struct Tile {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t stages = 0;  // Pairs of slabs in shared memory.
  // The kernel takes few enough registers for this many blocks on an SM.
  int64_t blocks = 0;
  int64_t element_bytes = 0;

  int64_t SharedBytes() const {
    return (rows + columns) * depth * element_bytes * stages;
  }
};

// A line is a card or `any`, a row's name, and the first five fields of a Tile.
// The name is `f32` or `half`, a space, and a class of products: see
// tiled_products.cc.
class TileTable {
 public:
  // That of tile_table.inc, which a sweep on a GPU can add to: see
  // docs/cuda.md.
  TileTable();

  // Each line replaces any for the same card and row. One for `any` replaces
  // those of all cards. Skips empty lines and those that start with `#`. Throws
  // UserError.
  void Add(std::string_view lines);

  // With fewer or shallower stages if the card has no room for them.
  // TF32 changes all but the rows and columns.
  Tile Find(const std::string& row, const Target& card,
            bool in_tf32 = false) const;

 private:
  std::map<std::string, std::map<int, Tile>> tiles_;  // `any` is card 0.
};

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_TILE_TABLE_H_
