// Which tile a matrix product takes, by its type and sizes.

#ifndef COMPILER_CUDA_TILE_TABLE_H_
#define COMPILER_CUDA_TILE_TABLE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace ingot::cuda {

inline constexpr int64_t kLargeTile = 128;

// A line of the table has these fields in order, with `-` for an absent bound.
struct TileRule {
  bool is_half = false;  // `half` for f16 and bf16 operands, else `f32`.
  // Bounds on the lesser of the result's rows and columns.
  std::optional<int64_t> least;
  std::optional<int64_t> most;
  // The result is cut into at least this many tiles of side kLargeTile.
  std::optional<int64_t> large_tiles;
  int64_t side = 0;
  // The kernel takes few enough registers for this many blocks on an SM.
  int64_t blocks = 0;
};

// The first rule that fits applies. Each type has one that always fits.
using TileTable = std::vector<TileRule>;

// Skips empty lines and those that start with `#`. Throws UserError.
TileTable ParseTileTable(std::string_view text);

// That of tile_table.inc, which a sweep on a GPU can replace: see docs/cuda.md.
const TileTable& DefaultTileTable();

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_TILE_TABLE_H_
