#include "compiler/cuda/compose.h"

#include <algorithm>
#include <string>
#include <utility>

#include "compiler/base/text.h"

namespace ingot::cuda {
namespace {

// From the parameters on.
std::string LambdaOf(const Part& part) {
  std::vector<std::string> parameters = {"idx block", "idx blocks"};
  for (const codegen::Parameter& parameter : part.parameters) {
    parameters.push_back(Cat(parameter.FullType(), " ", parameter.name));
  }
  return Cat("[=](", Join(parameters), ") {\n", part.text, "  }");
}

class Whole {
 public:
  explicit Whole(const std::vector<Part>& parts) : part_(parts[0]) {
    part_.parameters.clear();
    part_.arguments.clear();
    part_.text.clear();
    part_.map_target.reset();
    part_.name += Cat("_and_", parts.size() - 1, "_more");
    for (const Part& part : parts) {
      part_.needs_wide_indices |= part.needs_wide_indices;
      part_.reads_what_it_writes |= part.reads_what_it_writes;
    }
  }

  Part& part() { return part_; }

  std::string Pass(codegen::Parameter parameter,
                   const codegen::Argument& argument) {
    parameter.name = Cat("q", part_.parameters.size());
    part_.parameters.push_back(std::move(parameter));
    part_.arguments.push_back(argument);
    return part_.parameters.back().name;
  }

  // Appends the names under which the whole has them.
  void PassArguments(const Part& part, std::vector<std::string>& names) {
    for (size_t i = 0; i < part.parameters.size(); ++i) {
      names.push_back(Pass(part.parameters[i], part.arguments[i]));
    }
  }

 private:
  Part part_;
};

// For each argument, that of the call whose number is `which`.
std::string Picked(const std::vector<std::vector<std::string>>& calls) {
  if (calls.size() == 1) return Join(calls[0]);
  std::vector<std::string> picks;
  for (size_t i = 0; i < calls[0].size(); ++i) {
    std::string pick = "pick(which";
    for (const auto& call : calls) pick += ", " + call[i];
    picks.push_back(pick + ")");
  }
  return Join(picks);
}

}  // namespace

Part SideBySide(std::vector<Part> parts) {
  if (parts.size() == 1) return std::move(parts[0]);
  Whole whole(parts);
  ir::Size blocks = 0;
  std::string begin = "0";
  while (!parts.empty()) {
    const std::string lambda = LambdaOf(parts[0]);
    const auto is_alike = [&](const Part& part) {
      return LambdaOf(part) == lambda;
    };
    std::vector<std::vector<std::string>> calls;
    std::string which = "0";
    for (const Part& part : parts) {
      if (!is_alike(part)) continue;
      if (!calls.empty()) which += Cat(" + (block >= ", begin, ")");
      blocks = blocks + part.blocks;
      const std::string end = whole.Pass({"idx"}, blocks);
      calls.push_back({"block - " + begin, Cat(end, " - ", begin)});
      whole.PassArguments(part, calls.back());
      begin = end;
    }
    std::erase_if(parts, is_alike);
    whole.part().text +=
        Cat("  if (const int which = ", which, "; block < ", begin, ") return ",
            lambda, "(", Picked(calls), ");\n");
  }
  whole.part().blocks = blocks;
  return std::move(whole.part());
}

Part InSequence(const std::vector<Part>& parts) {
  Whole whole(parts);
  whole.part().reads_what_it_writes = true;
  for (const Part& part : parts) {
    std::vector<std::string> arguments = {"block", "blocks"};
    whole.PassArguments(part, arguments);
    whole.part().text +=
        Cat("  ", LambdaOf(part), "(", Join(arguments), ");\n",
            &part == &parts.back() ? "" : "  __syncthreads();\n");
  }
  return std::move(whole.part());
}

}  // namespace ingot::cuda
