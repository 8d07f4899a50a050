#include "compiler/cuda/tile_table.h"

#include <algorithm>
#include <regex>
#include <sstream>
#include <string>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::cuda {
namespace {

constexpr std::string_view kDefaultTable =
#include "compiler/cuda/tile_table.quoted.inc"
    ;

std::optional<int64_t> ParseBound(const std::string& word) {
  if (word == "-") return std::nullopt;
  return std::stoll(word);
}

TileRule ParseRule(const std::string& line) {
  // The sides are those that tiles.inc can deal out to a block's threads.
  static const std::regex kRule(
      R"((f32|half) +(-|\d{1,9}) +(-|\d{1,9}) +(-|\d{1,9}))"
      R"( +(16|32|64|128) +([1-4]) *)");
  std::smatch fields;
  if (!std::regex_match(line, fields, kRule)) {
    throw UserError(Cat("the tile table's line `", line,
                        "` is not: f32 or half; three bounds, each a number or "
                        "-; a side of 16, 32, 64 or 128; and 1 to 4 blocks"));
  }
  return {.is_half = fields[1] == "half",
          .least = ParseBound(fields[2]),
          .most = ParseBound(fields[3]),
          .large_tiles = ParseBound(fields[4]),
          .side = std::stoll(fields[5]),
          .blocks = std::stoll(fields[6])};
}

}  // namespace

TileTable ParseTileTable(std::string_view text) {
  TileTable table;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && line[0] != '#') table.push_back(ParseRule(line));
  }
  for (const bool is_half : {false, true}) {
    const auto always_fits = [&](const TileRule& rule) {
      return rule.is_half == is_half && !rule.least && !rule.most &&
             !rule.large_tiles;
    };
    if (std::ranges::none_of(table, always_fits)) {
      throw UserError(Cat("the tile table needs a line for ",
                          is_half ? "half" : "f32", " with no bounds"));
    }
  }
  return table;
}

const TileTable& DefaultTileTable() {
  static const TileTable kTable = ParseTileTable(kDefaultTable);
  return kTable;
}

}  // namespace ingot::cuda
