// Matrix products in tiles: see tiles.inc.

#ifndef COMPILER_CUDA_TILED_PRODUCTS_H_
#define COMPILER_CUDA_TILED_PRODUCTS_H_

#include <span>
#include <string>
#include <vector>

#include "compiler/cuda/products.h"
#include "compiler/cuda/tile_table.h"
#include "compiler/lower/writer.h"

namespace ingot::cuda {

// Products whose sizes give them the same tile.
struct ProductClass {
  ir::Size condition;  // 1 or 0.
  std::string name;
};

// For products that share a launch. The first class whose condition holds
// applies, and the last one's always does.
std::vector<ProductClass> ClassesOf(const codegen::Graph& graph,
                                    std::span<const lower::Product> products);

// The launches, in order, for siblings. Each card has its own tile, and the
// grid suits them all.
std::vector<Part> TiledParts(lower::Writer& writer,
                             std::span<const lower::Product> products,
                             const ProductClass& kind, const TileTable& table,
                             const std::vector<Target>& cards);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_TILED_PRODUCTS_H_
