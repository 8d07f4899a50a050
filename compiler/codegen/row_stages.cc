#include "compiler/codegen/row_stages.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/base/text.h"

namespace ingot::codegen {
namespace {

constexpr int64_t kRowsTogether = 8;

using Stage = std::vector<Statement>;

// An accumulator's declaration, its loop and the reading of its result stay
// together, so only constants pass from one stage to another.
std::vector<Stage> Split(Stage statements) {
  std::vector<Stage> stages(1);
  bool has_loop = false;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Action& action = statements[i].action;
    if (has_loop && (std::holds_alternative<Declaration>(action) ||
                     i + 1 == statements.size())) {
      stages.emplace_back();
      has_loop = false;
    }
    has_loop |= std::holds_alternative<Block>(action);
    stages.back().push_back(std::move(statements[i]));
  }
  return stages;
}

}  // namespace

void CloseInStages(LoopTree& tree, Scope* rows) {
  const For all = rows->loop();
  const std::string first = tree.NewName('b');
  const std::string slot = Cat("_rows[", all.variable, " - ", first, "]");
  const For some = {
      .type = all.type,
      .variable = all.variable,
      .from = first,
      .to = Cat("index_min(", first, " + ", kRowsTogether, ", ", all.to, ")"),
      .hint = Hint::kKeepRolled};
  std::vector<Stage> stages = Split(std::exchange(rows->statements, {}));
  Stage earlier;
  for (Stage& stage : stages) {
    Stage body = earlier;
    for (Statement& statement : stage) {
      body.push_back(statement);
      const auto* value = std::get_if<Definition>(&statement.action);
      if (value == nullptr || &stage == &stages.back()) continue;
      rows->statements.push_back(
          {Declaration{value->type, {value->name + "_rows"}, kRowsTogether}});
      body.push_back({Assignment{value->name + slot, {value->name}}});
      earlier.push_back(
          {Definition{value->type, value->name, {value->name + slot}}});
    }
    rows->statements.push_back({Block{some, std::move(body)}});
  }
  rows->header = For{all.type, first, all.from, all.to, Cat(kRowsTogether)};
  tree.Close(rows);
}

}  // namespace ingot::codegen
