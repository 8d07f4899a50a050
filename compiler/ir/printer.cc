#include "compiler/ir/printer.h"

#include <map>

#include "compiler/base/text.h"
#include "runtime/format/quantization.h"
#include "runtime/weights/json.h"

namespace ingot::ir {
namespace {

class FunctionPrinter {
 public:
  FunctionPrinter(const Function& function, std::string& text)
      : function_(function), text_(text), numbers_(function.types.size()) {}

  void Print(PrintOptions options) {
    std::vector<std::string> symbols;
    const auto declare = [&](const char* prefix, const Size& symbol) {
      const Interval range = RangeOf(symbol);
      symbols.push_back(prefix + DefineSymbol(symbol));
      if (options.ranges) {
        symbols.back() += Cat(" in ", range.low, "..", range.high);
      }
    };
    for (const Size& symbol : function_.symbols) declare("", symbol);
    for (const Size& symbol : function_.late_symbols) declare("late ", symbol);
    text_ += "func";
    if (!symbols.empty()) text_ += Cat("<", Join(symbols), ">");
    text_ += Cat(Parameters(function_.body), " {\n");
    PrintNodes(function_.body, "  ");
    text_ += "}\n";
  }

 private:
  std::string DefineSymbol(const Size& symbol) {
    return symbols_[symbol.AsAtom()->id] = Cat("s", next_symbol_++);
  }

  std::string Define(Value value) {
    numbers_[value] = next_number_++;
    return Cat("%", numbers_[value]);
  }

  std::string Sizes(const std::vector<Size>& sizes) {
    std::vector<std::string> parts;
    parts.reserve(sizes.size());
    for (const Size& size : sizes) {
      parts.push_back(ToString(size, [&](int id) { return symbols_[id]; }));
    }
    return Join(parts);
  }

  std::string TypeOf(Value value) {
    const Type& type = function_.types[value];
    return Cat(DTypeName(type.dtype), "[", Sizes(type.shape), "]");
  }

  std::string Uses(const std::vector<Value>& values) const {
    std::vector<std::string> parts;
    parts.reserve(values.size());
    for (const Value value : values) parts.push_back(Cat("%", numbers_[value]));
    return Cat("(", Join(parts), ")");
  }

  std::string Parameters(const Region& region) {
    std::vector<std::string> parts;
    parts.reserve(region.parameters.size());
    for (const Value value : region.parameters) {
      parts.push_back(Cat(Define(value), ": ", TypeOf(value)));
    }
    return Cat("(", Join(parts), ")");
  }

  void PrintNodes(const Region& region, const std::string& indent) {
    for (const Node& node : region.nodes) PrintNode(node, indent);
    text_ += Cat(indent, "return", Uses(region.results), "\n");
  }

  void PrintNode(const Node& node, const std::string& indent) {
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const Value value : node.results) {
      names.push_back(Define(value));
      types.push_back(TypeOf(value));
    }
    text_ += indent;
    if (!names.empty()) text_ += Join(names) + " = ";
    text_ += Info(node.op).name;
    if (!node.sizes.empty()) text_ += Cat("<", Sizes(node.sizes), ">");
    text_ += Uses(node.operands);
    if (!node.text.empty()) text_ += " " + internal::QuoteJson(node.text);
    if (!types.empty()) text_ += " : " + Join(types);
    for (const Region& region : node.regions) {
      text_ += Cat(" {\n", indent, "  body");
      if (region.index) text_ += Cat("<", DefineSymbol(*region.index), ">");
      text_ += Parameters(region) + "\n";
      PrintNodes(region, indent + "  ");
      text_ += indent + "}";
    }
    text_ += "\n";
  }

  const Function& function_;
  std::string& text_;
  std::vector<int> numbers_;
  int next_number_ = 0;
  std::map<int, std::string> symbols_;
  int next_symbol_ = 0;
};

const char* LayoutSuffix(format::Layout layout) {
  switch (layout) {
    case format::Layout::kPanelsOfRows:
      return " panels_of_rows";
    case format::Layout::kPanelsOfColumns:
      return " panels_of_columns";
    default:
      return "";
  }
}

}  // namespace

std::string ToString(const Type& type) {
  std::vector<std::string> parts;
  parts.reserve(type.shape.size());
  for (const Size& size : type.shape) parts.push_back(ToString(size));
  return Cat(DTypeName(type.dtype), "[", Join(parts), "]");
}

std::string ToString(const Module& module, PrintOptions options) {
  std::string text;
  for (const Weight& weight : module.weights) {
    text += Cat("weight ", ToString(weight.type), LayoutSuffix(weight.layout));
    // Until it has a layout it is only a wish, which no hash should see.
    if (weight.quantization != format::Quantization::kNone &&
        weight.layout != format::Layout::kRowMajor) {
      text += Cat(" # ", format::NameOf(weight.quantization));
    }
    text += "\n";
  }
  for (const Type& state : module.states) {
    text += Cat("state ", ToString(state), "\n");
  }
  for (const Type& derived : module.derived) {
    text += Cat("derived ", ToString(derived), "\n");
  }
  for (const Function& function : module.functions) {
    FunctionPrinter(function, text).Print(options);
  }
  return text;
}

}  // namespace ingot::ir
