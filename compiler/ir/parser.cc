#include "compiler/ir/parser.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <unordered_map>

#include "compiler/base/text.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/ir/scanner.h"

namespace ingot::ir {
namespace {

constexpr int kMaxSizeDepth = 256;

class Parser {
 public:
  explicit Parser(std::string_view text) : scanner_(text) {}

  Module ReadModule() {
    Module module;
    while (!scanner_.AtEnd()) {
      symbols_.clear();
      if (scanner_.Accept("weight")) {
        module.weights.push_back(ReadWeight());
      } else if (scanner_.Accept("state")) {
        module.states.push_back(ReadType());
      } else if (scanner_.Accept("derived")) {
        module.derived.push_back(ReadType());
      } else {
        scanner_.Expect("func");
        module.functions.push_back(ReadFunction());
      }
    }
    return module;
  }

  Size ReadWholeSize(const std::vector<Size>& symbols) {
    for (size_t i = 0; i < symbols.size(); ++i) {
      symbols_[Cat("s", i)] = symbols[i];
    }
    Size size = ReadSum(0);
    if (!scanner_.AtEnd()) scanner_.Fail("expected the end of the size");
    return size;
  }

 private:
  // Reads `item, item, ...` and then `close`.
  template <typename ReadItem>
  void ReadList(std::string_view close, ReadItem read_item) {
    if (scanner_.Accept(close)) return;
    do {
      read_item();
    } while (scanner_.Accept(","));
    scanner_.Expect(close);
  }

  Size ReadSum(int depth) {
    Size sum = ReadProduct(depth);
    while (true) {
      if (scanner_.Accept("+")) {
        sum = sum + ReadProduct(depth);
      } else if (scanner_.Accept("-")) {
        sum = sum - ReadProduct(depth);
      } else {
        return sum;
      }
    }
  }

  Size ReadProduct(int depth) {
    Size product = ReadFactor(depth);
    while (scanner_.Accept("*")) product = product * ReadFactor(depth);
    return product;
  }

  Size ReadFactor(int depth) {
    if (depth > kMaxSizeDepth) scanner_.Fail("a size nests too deeply");
    if (scanner_.Accept("-")) return ReadFactor(depth + 1) * -1;
    if (scanner_.Accept("(")) {
      Size inner = ReadSum(depth + 1);
      scanner_.Expect(")");
      return inner;
    }
    if (std::isdigit(static_cast<unsigned char>(scanner_.Peek())) != 0) {
      return scanner_.Integer();
    }
    const std::string name = scanner_.Word();
    if (const auto found = symbols_.find(name); found != symbols_.end()) {
      return found->second;
    }
    using enum AtomKind;
    for (const AtomKind kind : {kFloorDiv, kMod, kMin, kMax, kEq, kLt, kLe}) {
      if (name != AtomName(kind)) continue;
      scanner_.Expect("(");
      const Size left = ReadSum(depth + 1);
      scanner_.Expect(",");
      const Size right = ReadSum(depth + 1);
      scanner_.Expect(")");
      return Apply(kind, left, right);
    }
    scanner_.Fail(Cat("unknown symbol `", name, "`"));
  }

  Type ReadType() {
    const std::string name = scanner_.Word();
    for (int i = 0; i < kDTypeCount; ++i) {
      Type type{static_cast<DType>(i), {}};
      if (name != DTypeName(type.dtype)) continue;
      scanner_.Expect("[");
      ReadList("]", [&] { type.shape.push_back(ReadSum(0)); });
      if (type.rank() > format::kMaxRank) {
        scanner_.Fail(Cat("rank is over the limit of ", format::kMaxRank));
      }
      return type;
    }
    scanner_.Fail(Cat("unknown element type `", name, "`"));
  }

  Weight ReadWeight() {
    Weight weight{ReadType()};
    if (scanner_.Accept("panels_of_rows")) {
      weight.layout = format::Layout::kPanelsOfRows;
    } else if (scanner_.Accept("panels_of_columns")) {
      weight.layout = format::Layout::kPanelsOfColumns;
    }
    if (weight.layout != format::Layout::kRowMajor && weight.type.rank() < 2) {
      scanner_.Fail("only a matrix has panels");
    }
    return weight;
  }

  void DefineSymbol(const std::string& name, const Size& symbol) {
    if (!symbols_.emplace(name, symbol).second) {
      scanner_.Fail(Cat("`", name, "` is defined twice"));
    }
  }

  Function ReadFunction() {
    function_ = {};
    if (scanner_.Accept("<")) {
      ReadList(">", [&] {
        std::vector<Size>& symbols = scanner_.Accept("late")
                                         ? function_.late_symbols
                                         : function_.symbols;
        if (&symbols != &function_.late_symbols &&
            !function_.late_symbols.empty()) {
          scanner_.Fail("late symbols come last");
        }
        const std::string name = scanner_.Word();
        scanner_.Expect("in");
        Interval range;
        range.low = std::max(scanner_.Integer(), -Interval::kInfinity);
        scanner_.Expect("..");
        range.high = scanner_.Integer();
        if (range.low > range.high) scanner_.Fail("the range is empty");
        symbols.push_back(Size::Symbol(function_.next_symbol++, range));
        DefineSymbol(name, symbols.back());
      });
    }
    unbound_.clear();
    unbound_.insert(function_.late_symbols.begin(),
                    function_.late_symbols.end());
    Region body;
    ReadParameters(body);
    scanner_.Expect("{");
    ReadNodes(body, 0);
    LeaveScope(0);
    function_.body = std::move(body);
    return std::move(function_);
  }

  std::string ReadValueName() {
    scanner_.Expect("%");
    return scanner_.Word();
  }

  Value Define(const std::string& name, Type type) {
    const Value value = function_.NewValue(std::move(type));
    if (!values_.emplace(name, value).second) {
      scanner_.Fail(Cat("%", name, " is defined twice"));
    }
    defined_.push_back(name);
    return value;
  }

  void LeaveScope(size_t outer_count) {
    for (; defined_.size() > outer_count; defined_.pop_back()) {
      values_.erase(defined_.back());
    }
  }

  std::vector<Value> ReadOperands() {
    std::vector<Value> operands;
    scanner_.Expect("(");
    ReadList(")", [&] {
      const std::string name = ReadValueName();
      const auto found = values_.find(name);
      if (found == values_.end()) scanner_.Fail(Cat("%", name, " is unknown"));
      operands.push_back(found->second);
    });
    return operands;
  }

  void ReadParameters(Region& region) {
    scanner_.Expect("(");
    ReadList(")", [&] {
      const std::string name = ReadValueName();
      scanner_.Expect(":");
      region.parameters.push_back(Define(name, ReadType()));
    });
  }

  void ReadNodes(Region& region, int depth) {
    while (!scanner_.Accept("return")) region.nodes.push_back(ReadNode(depth));
    region.results = ReadOperands();
    scanner_.Expect("}");
  }

  Region ReadRegion(const Node& owner, int depth) {
    if (depth > kMaxNesting) {
      scanner_.Fail(Cat("regions nest over ", kMaxNesting, " deep"));
    }
    const size_t outer_count = defined_.size();
    Region region;
    std::string index_name;
    scanner_.Expect("body");
    if (scanner_.Accept("<")) {
      if (owner.sizes.empty()) scanner_.Fail("an index needs a count");
      index_name = scanner_.Word();
      region.index = Size::Index(function_.next_symbol++, owner.sizes[0]);
      DefineSymbol(index_name, *region.index);
      scanner_.Expect(">");
    }
    ReadParameters(region);
    ReadNodes(region, depth);
    symbols_.erase(index_name);
    LeaveScope(outer_count);
    return region;
  }

  void Bind(const std::vector<Type>& results, Node& node) {
    for (const Type& type : results) {
      for (const Size& size : type.shape) {
        if (unbound_.erase(size) > 0) node.binds.push_back(size);
      }
    }
    std::ranges::sort(node.binds);
  }

  Node ReadNode(int depth) {
    std::vector<std::string> names;
    if (scanner_.Peek() == '%') {
      ReadList("=", [&] { names.push_back(ReadValueName()); });
    }
    const std::string name = scanner_.Word();
    const std::optional<Op> op = FindOp(name);
    if (!op) scanner_.Fail(Cat("unknown operator `", name, "`"));
    Node node{.op = *op};
    if (scanner_.Accept("<")) {
      ReadList(">", [&] { node.sizes.push_back(ReadSum(0)); });
    }
    node.operands = ReadOperands();
    if (scanner_.Peek() == '"') node.text = scanner_.Quoted();
    std::vector<Type> types;
    for (size_t i = 0; i < names.size(); ++i) {
      scanner_.Expect(i == 0 ? ":" : ",");
      types.push_back(ReadType());
    }
    if (MayBind(node.op)) Bind(types, node);
    while (scanner_.Accept("{")) {
      node.regions.push_back(ReadRegion(node, depth + 1));
    }
    for (size_t i = 0; i < names.size(); ++i) {
      node.results.push_back(Define(names[i], types[i]));
    }
    return node;
  }

  Scanner scanner_;
  Function function_;
  std::map<std::string, Size> symbols_;
  std::set<Size> unbound_;  // Late symbols.
  std::unordered_map<std::string, Value> values_;
  std::vector<std::string> defined_;  // The keys of values_, oldest first.
};

}  // namespace

Module ParseModule(std::string_view text) { return Parser(text).ReadModule(); }

Size ParseSize(std::string_view text, const std::vector<Size>& symbols) {
  return Parser(text).ReadWholeSize(symbols);
}

}  // namespace ingot::ir
