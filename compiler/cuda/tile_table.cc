#include "compiler/cuda/tile_table.h"

#include <algorithm>
#include <regex>
#include <sstream>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::cuda {
namespace {

constexpr std::string_view kDefaultTable =
#include "compiler/cuda/tile_table.quoted.inc"
    ;
constexpr int kAnyCard = 0;

// Whether the cores can deal it out to a block's threads and registers.
bool IsUsable(const Tile& tile) {
  const int64_t area = tile.rows * tile.columns;
  const int64_t least_depth_bytes =
      std::clamp<int64_t>(256 * 1024 / area, 64, 256);
  return area * tile.element_bytes <= 64 * 1024 &&
         tile.rows <= 2 * tile.columns && tile.columns <= 2 * tile.rows &&
         tile.depth * tile.element_bytes >= least_depth_bytes;
}

}  // namespace

TileTable::TileTable() { Add(kDefaultTable); }

void TileTable::Add(std::string_view lines) {
  static const std::regex kLine(
      R"((\w+) +(f32|half) +(tiny|small|deep|medium|tall|large|huge))"
      R"( +(16|32|64|128) +(16|32|64|128|256) +(16|32|64|128|256|512))"
      R"( +([2-8]) +([1-4]) *)");
  std::istringstream stream{std::string(lines)};
  for (std::string line; std::getline(stream, line);) {
    if (line.empty() || line[0] == '#') continue;
    std::smatch fields;
    if (!std::regex_match(line, fields, kLine)) {
      throw UserError(Cat(
          "the tile table's line `", line,
          "` is not: a card or any; f32 or half; a class of products; rows, "
          "columns and depth, each a power of 2 from 16; 2 to 8 stages; "
          "and 1 to 4 blocks"));
    }
    const auto number = [&](int i) { return std::stoll(fields[i]); };
    const Tile tile{number(4), number(5), number(6),
                    number(7), number(8), fields[2] == "f32" ? 4 : 2};
    if (!IsUsable(tile)) {
      throw UserError(Cat("the tile of the line `", line,
                          "` is too large, too oblong or too shallow"));
    }
    auto& cards = tiles_[Cat(fields[2].str(), " ", fields[3].str())];
    if (fields[1] == "any") {
      cards = {{kAnyCard, tile}};
    } else {
      cards[Target::ParseCard(fields[1].str()).card().arch] = tile;
    }
  }
}

Tile TileTable::Find(const std::string& row, const Target& card,
                     bool in_tf32) const {
  const std::map<int, Tile>& cards = tiles_.at(row);
  const int arch = card.card().arch;
  Tile tile = cards.at(cards.contains(arch) ? arch : kAnyCard);
  // Tensor cores get through a slab sooner, and need fewer registers.
  if (in_tf32) {
    tile.depth = std::max<int64_t>(tile.depth, 32);
    tile.stages = 3;
    tile.blocks = 2;
  }
  // Without copies in the background, more stages would only take room, and
  // slabs take registers.
  if (arch < 80) {
    tile.stages = 2;
    tile.blocks = 1;
  }
  while (tile.SharedBytes() > card.SharedBytes()) {
    if (tile.stages > 2) {
      --tile.stages;
    } else {
      tile.depth /= 2;
    }
  }
  return tile;
}

}  // namespace ingot::cuda
