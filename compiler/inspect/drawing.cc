#include "compiler/inspect/drawing.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/base/environment.h"
#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/process.h"
#include "compiler/base/text.h"
#include "compiler/inspect/formatting.h"
#include "compiler/plan/guards.h"
#include "runtime/format/operator_text.h"

namespace ingot::inspect {
namespace {

using ir::Op;
using ir::Value;

constexpr int kMostBoxes = 400;
constexpr int kHidden = -1;

// Graphviz gives meaning to backslashes and to entities.
std::string Label(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty()) label += "\\n";
    for (const char c : Printable(line)) {
      if (c == '"' || c == '\\') label += '\\';
      label += c == '&' ? "&amp;" : std::string(1, c);
    }
  }
  return Cat("label=\"", label, "\"");
}

// What a function's first caller knows of it.
struct Setting {
  const graph::Variant* variant = nullptr;  // It names the sizes.
  std::vector<std::string> inputs;          // Empty for a weight.
};

class Sketch {
 public:
  Sketch(const Model& model, const Outline& outline, size_t function,
         std::vector<Setting>& settings)
      : model_(model),
        outline_(outline),
        function_(outline.module.functions[function]),
        settings_(settings),
        setting_(settings[function]),
        boxes_(function_.types.size(), kHidden) {}

  std::string Draw() && {
    constexpr const char* kPort = "shape=plaintext style=solid";
    for (size_t i = 0; i < setting_.inputs.size(); ++i) {
      const Value input = function_.body.parameters[i];
      if (setting_.inputs[i].empty()) continue;
      boxes_[input] = Box({setting_.inputs[i], TypeOf(input)}, kPort);
    }
    DrawNodes(function_.body);
    for (const Value output : function_.body.results) {
      Edge(output, Box({"output", TypeOf(output)}, kPort));
    }
    if (count_ > kMostBoxes) return "";
    return Cat(
        "digraph \"\" {\nbgcolor=transparent ranksep=0.22 nodesep=0.2 "
        "fontname=Helvetica fontsize=10 labeljust=l\n"
        "node [shape=box style=\"rounded,filled\" fillcolor=\"#f1f3f5\" "
        "color=\"#adb5bd\" fontname=Helvetica fontsize=10 height=0.25]\n"
        "edge [color=\"#868e96\" arrowsize=0.6]\n",
        nodes_, edges_, "}\n");
  }

 private:
  std::string SizeText(const ir::Size& size) const {
    return plan::DescribeSize(*setting_.variant, size);
  }

  std::string TypeOf(Value value) const {
    std::vector<std::string> sizes;
    const ir::Type& type = function_.types[value];
    for (const ir::Size& size : type.shape) sizes.push_back(SizeText(size));
    return Cat(DTypeName(type.dtype), "[", Join(sizes), "]");
  }

  int Box(const std::vector<std::string>& lines, const char* style = "") {
    nodes_ += Cat(count_, " [", Label(lines), " ", style, "]\n");
    return count_++;
  }

  void Edge(Value from, int to, const char* style = "") {
    if (boxes_[from] == kHidden) return;
    edges_ += Cat(boxes_[from], " -> ", to, " [", style, "]\n");
  }

  void Connect(const ir::Node& node, int box) {
    for (const Value operand :
         std::set<Value>(node.operands.begin(), node.operands.end())) {
      Edge(operand, box);
    }
    for (const Value result : node.results) boxes_[result] = box;
  }

  void DrawNodes(const ir::Region& region) {
    for (const ir::Node& node : region.nodes) {
      const bool varies = std::ranges::any_of(
          node.operands, [&](Value v) { return boxes_[v] != kHidden; });
      if (node.op == Op::kCall) {
        DrawCall(node);
      } else if (node.op == Op::kLoop || node.op == Op::kWhile ||
                 node.op == Op::kIf) {
        DrawRegions(node);
      } else if (node.op == Op::kReshape || node.op == Op::kBroadcast) {
        boxes_[node.result()] = boxes_[node.operands[0]];
      } else if (node.op == Op::kExternal) {
        Connect(node, Box({format::OperatorName(node.text)}));
      } else if (varies || node.op == Op::kState || node.op == Op::kIota) {
        Connect(node, Box({std::string(ir::Info(node.op).name)}));
      }
    }
  }

  void DrawCall(const ir::Node& node) {
    Setting& callee = settings_[node.Literal(0)];
    if (callee.variant == nullptr) {
      callee.variant = setting_.variant;
      for (const Value operand : node.operands) {
        callee.inputs.emplace_back(boxes_[operand] == kHidden ? "" : "input");
      }
    }
    const Module& module =
        model_.modules[*outline_.users[node.Literal(0)].begin()];
    Connect(node, Box({node.text,
                       Cat(module.class_name, " → ", TypeOf(node.result()))},
                      "class=call fillcolor=\"#d0ebff\" color=\"#4dabf7\""));
  }

  void DrawRegions(const ir::Node& node) {
    std::string title(ir::Info(node.op).name);
    if (node.op == Op::kLoop) title = SizeText(node.sizes[0]) + " times";
    for (const ir::Region& region : node.regions) {
      nodes_ += Cat("subgraph cluster_", clusters_++, " {\n", Label({title}),
                    " style=dashed color=\"#f08c00\"\n");
      DrawBody(node, region);
      nodes_ += "}\n";
      title = "else";
    }
    if (node.op != Op::kIf) return;
    Connect(node, Box({"if"}));
    for (const ir::Region& region : node.regions) {
      for (const Value result : region.results) Edge(result, count_ - 1);
    }
  }

  // A `while` has its condition before the values that it carries.
  void DrawBody(const ir::Node& node, const ir::Region& body) {
    const size_t first = node.op == Op::kWhile ? 1 : 0;
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      const Value carried = body.parameters[i];
      boxes_[carried] =
          Box({"carried", TypeOf(carried)}, "fillcolor=\"#ffe8cc\"");
      Edge(node.operands[first + i], boxes_[carried]);
    }
    DrawNodes(body);
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      Edge(body.results[first + i], boxes_[body.parameters[i]],
           "style=dashed constraint=false");
      boxes_[node.results[i]] = boxes_[body.results[first + i]];
    }
  }

  const Model& model_;
  const Outline& outline_;
  const ir::Function& function_;
  std::vector<Setting>& settings_;
  const Setting& setting_;
  std::vector<int> boxes_;  // By value.
  std::string nodes_;
  // Apart, as naming a box inside a cluster moves it there.
  std::string edges_;
  int count_ = 0;
  int clusters_ = 0;
};

std::vector<Setting> SettingsOfEntries(const Model& model,
                                       const Outline& outline) {
  std::vector<Setting> settings(outline.users.size());
  for (const graph::Entry& entry : model.graph.entries) {
    for (const graph::Variant& variant : entry.variants) {
      Setting& setting = settings[outline.entry_functions.at(variant.function)];
      setting = {&variant};
      for (const graph::Input& input : variant.inputs) {
        setting.inputs.push_back(input.name);
      }
    }
  }
  return settings;
}

std::vector<std::string> DotCommand() {
  constexpr const char* kVariable = "INGOT_GRAPHVIZ_ENV";
  if (std::getenv(kVariable) == nullptr) return {"/usr/bin/env", "dot"};
  return {FindEnvironment(kVariable).root + "/bin/dot"};
}

}  // namespace

std::vector<std::string> DrawFunctions(const Model& model,
                                       const Outline& outline) {
  std::vector<Setting> settings = SettingsOfEntries(model, outline);
  const TemporaryFolder folder;
  Command command{.arguments = DotCommand(), .log_path = folder.Path("log")};
  command.arguments.insert(command.arguments.end(), {"-Tsvg", "-O"});
  std::vector<size_t> drawn;
  for (size_t i = settings.size(); i-- > 0;) {
    const std::string source = Sketch(model, outline, i, settings).Draw();
    if (source.empty()) continue;
    drawn.push_back(i);
    WriteFileAtomically(command.arguments.emplace_back(folder.Path(Cat(i))),
                        source);
  }
  if (!drawn.empty() && RunCommand(command) != 0) {
    throw UserError(Cat("the page needs Graphviz's `dot`, which failed: ",
                        ReadFile(command.log_path)));
  }
  std::vector<std::string> pictures(settings.size());
  for (const size_t i : drawn) {
    const std::string file = ReadFile(folder.Path(Cat(i, ".svg")));
    pictures[i] = file.substr(std::min(file.find("<svg"), file.size()));
  }
  return pictures;
}

}  // namespace ingot::inspect
