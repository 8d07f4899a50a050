#include "compiler/codegen/statement.h"

#include <utility>

#include "compiler/base/text.h"

namespace ingot::codegen {
namespace {

class Printer {
 public:
  std::string Run(const std::vector<Statement>& statements) && {
    WriteIndented(statements);
    return std::move(text_);
  }

 private:
  void WriteIndented(const std::vector<Statement>& statements) {
    indent_ += "  ";
    for (const auto& [action, guard] : statements) {
      text_ += indent_;
      if (!guard.empty()) text_ += Cat("if (", guard, ") ");
      std::visit([this](const auto& each) { Write(each); }, action);
      text_ += '\n';
    }
    indent_.resize(indent_.size() - 2);
  }

  void Write(const Definition& definition) {
    text_ += Cat("const ", definition.type, " ", definition.name, " = ",
                 definition.value.text, ";");
  }
  void Write(const Declaration& declaration) {
    const std::string bounds =
        declaration.length == 0 ? "" : Cat("[", declaration.length, "]");
    text_ += Cat(declaration.type, " ", Join(declaration.names, bounds + ", "),
                 bounds, ";");
  }
  void Write(const Assignment& assignment) {
    text_ += Cat(assignment.place, " = ", assignment.value.text, ";");
  }
  void Write(const Call& call) {
    text_ += Cat(call.function, "(", Join(call.arguments), ");");
  }
  void Write(const Return& exit) {
    text_ += Cat("return", exit.value.empty() ? "" : " ", exit.value, ";");
  }
  void Write(const Break& /*exit*/) { text_ += "break;"; }
  void Write(const Block& block) {
    std::visit([this](const auto& header) { Write(header); }, block.header);
    text_ += " {\n";
    WriteIndented(block.body);
    text_ += Cat(indent_,
                 std::holds_alternative<Closure>(block.header) ? "};" : "}");
  }

  void Write(const For& loop) {
    const std::string& i = loop.variable;
    text_ += Cat(Spell(loop.hint), "for (", loop.type, " ", i, " = ", loop.from,
                 "; ", i, " < ", loop.to, "; ",
                 loop.step.empty() ? "++" + i : Cat(i, " += ", loop.step), ")");
  }
  void Write(const If& test) { text_ += Cat("if (", test.condition, ")"); }
  void Write(const Else& /*otherwise*/) { text_ += "else"; }
  void Write(const Closure& closure) {
    text_ += Cat("const auto ", closure.name, " = [&](",
                 Join(closure.parameters), ")");
  }

  std::string Spell(Hint hint) const {
    switch (hint) {
      case Hint::kVectorize:
        return "VECTORIZE\n" + indent_;
      case Hint::kVectorizeRagged:
        return "VECTORIZE_RAGGED\n" + indent_;
      case Hint::kVectorize32Lanes:
        return "VECTORIZE_32_LANES\n" + indent_;
      case Hint::kVectorizeWhole:
        return "VECTORIZE_WHOLE\n" + indent_;
      case Hint::kVectorizeShort:
        return "VECTORIZE_SHORT\n" + indent_;
      case Hint::kUnroll:
        return "UNROLL ";
      case Hint::kKeepRolled:
        return "ROLLED ";
      case Hint::kNone:
        break;
    }
    return "";
  }

  std::string text_;
  std::string indent_;
};

}  // namespace

Cost CostOf(const Action& action) {
  if (const auto* definition = std::get_if<Definition>(&action)) {
    return definition->value.cost;
  }
  const auto* assignment = std::get_if<Assignment>(&action);
  return assignment == nullptr ? Cost::kInstruction : assignment->value.cost;
}

std::string Print(const std::vector<Statement>& statements) {
  return Printer().Run(statements);
}

}  // namespace ingot::codegen
