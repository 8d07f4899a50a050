#include "compiler/graph/hashes.h"

#include <gtest/gtest.h>

#include <set>

namespace ingot::graph {
namespace {

constexpr std::string_view kGraph = R"json({
  "ir": "weight f32[4] func<s0 in 1..64>(%0: f32[s0], %9: i64[]) { %1 = fill() \"0.5\" : f32[s0] %2 = add(%0, %1) : f32[s0] return(%2) }",
  "weights": [{"kind": "constant", "names": ["scale"], "digest": "aa"}],
  "entries": [{"name": "forward", "variants": [{
    "function": 0, "dims": ["T"], "inputs": [{"name": "x"}, {"name": "n", "equals": 3}],
    "guards": [{"holds": "eq(mod(s0, 2), 0)", "text": "even"}, {"holds": "eq(mod(s0, 3), 0)", "text": "triple"}]
  }]}]})json";

using Edits = std::vector<std::pair<std::string, std::string>>;

Graph Edited(const Edits& edits) {
  std::string text(kGraph);
  for (const auto& [from, to] : edits) {
    EXPECT_NE(text.find(from), std::string::npos) << from;
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;
         at += to.size()) {
      text.replace(at, from.size(), to);
    }
  }
  return ReadGraph(text);
}

TEST(HashesTest, NamesAndSpellingDoNotMatter) {
  const Graph renamed = Edited({{"%1", "%7"},
                                {"scale", "gain"},
                                {"\"T\"", "\"L\""},
                                {"\"x\"", "\"y\""},
                                {"s0, 2", "@"},
                                {"s0, 3", "0 + s0, 2"},
                                {"@", "s0, 3"}});
  EXPECT_EQ(GraphHash(renamed), GraphHash(Edited({})));
  EXPECT_EQ(GuardHash(renamed), GuardHash(Edited({})));
}

TEST(HashesTest, EveryChangeToTheGraphChangesItsHash) {
  const Edits changes = {
      {"add", "sub"},       {"0.5", "0.50001"},           {"f32", "f64"},
      {"%0, %1", "%1, %0"}, {"return(%2)", "return(%0)"}, {"\"aa\"", "\"ab\""},
      {"[4]", "[5]"}};
  std::set<std::string> hashes = {GraphHash(Edited({}))};
  for (const auto& change : changes) {
    EXPECT_TRUE(hashes.insert(GraphHash(Edited({change}))).second)
        << change.second;
  }
}

TEST(HashesTest, GuardsHaveAHashOfTheirOwn) {
  const Edits changes = {{"1..64", "0..64"},
                         {"1..64", "1..65"},
                         {"s0, 2", "s0, 4"},
                         {"\"equals\": 3", "\"equals\": 4"}};
  std::set<std::string> hashes = {GuardHash(Edited({}))};
  for (const auto& change : changes) {
    EXPECT_TRUE(hashes.insert(GuardHash(Edited({change}))).second)
        << change.second;
    EXPECT_EQ(GraphHash(Edited({change})), GraphHash(Edited({})))
        << change.second;
  }
}

}  // namespace
}  // namespace ingot::graph
