// The IR: functions of immutable tensors. See docs/ir.md.

#ifndef COMPILER_IR_IR_H_
#define COMPILER_IR_IR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/op.h"
#include "compiler/ir/size.h"
#include "runtime/dtype.h"
#include "runtime/format/description.h"

namespace ingot::ir {

inline constexpr int kMaxNesting = 32;
inline constexpr size_t kMaxValues = 2'000'000;  // In a function, inlined.

using Shape = std::vector<Size>;

struct Type {
  DType dtype = DType::kF32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Size Elements() const { return Product(shape); }
  Size Bytes() const { return Elements() * DTypeBytes(dtype); }
  friend bool operator==(const Type&, const Type&) = default;
};

// An index into Function::types.
using Value = int32_t;

struct Node;

struct Region {
  std::optional<Size> index;  // A loop's.
  std::vector<Value> parameters;
  std::vector<Node> nodes;  // Definitions come before uses.
  std::vector<Value> results;
};

struct Node {
  Op op = Op::kFill;
  std::vector<Size> sizes;
  std::vector<Value> operands;
  std::string text;
  std::vector<Value> results;
  std::vector<Region> regions;
  // The captured node that it came from, or 0. See passes/origins.h.
  int32_t origin = 0;
  // The late symbols that it gives their values. See late_symbols.h.
  std::vector<Size> binds;

  OpKind kind() const { return Info(op).kind; }
  bool Has(Trait trait) const { return ir::Has(op, trait); }
  Value result() const { return results.front(); }
  // One of `sizes` that the verifier knows to be a small literal.
  int Literal(size_t i) const { return static_cast<int>(sizes[i].constant()); }
};

struct Function {
  std::vector<Size> symbols;
  // No input gives these: nodes bind them.
  std::vector<Size> late_symbols;
  std::vector<Type> types;
  Region body;
  int next_symbol = 0;   // Above the id of every symbol and index.
  bool is_entry = true;  // Else only other functions call it.
  // It runs once or twice for each set of weights, so it derives nothing.
  bool trains = false;

  Value NewValue(Type type);
};

struct Weight {
  Type type;  // As eager has it.
  format::Layout layout = format::Layout::kRowMajor;
  bool trainable = false;  // It stays row-major, for an optimizer to write.
  format::Quantization quantization = format::Quantization::kNone;

  // For one in panels: [K, N].
  Shape Matrix() const;
  // What `weight<i>()` gives: if it is quantised, the codes.
  Type StoredType() const;
  // What `scales<i, offset>()` gives, and that offset in bytes.
  Type ScalesType() const;
  int64_t ScalesOffset() const;
};

struct Module {
  std::vector<Weight> weights;
  std::vector<Type> states;
  std::vector<Function> functions;
  // What `derived<i>()` gives: the results of the last function, if any.
  std::vector<Type> derived;
};

// The shape of `panels` for a [..., K, N] operand: [..., ceil(N / 16), K, 16].
Shape PanelShape(const Shape& shape);

// The shape of `winograd_panels` for [N, C, 3, 3] filters.
Shape WinogradShape(const Shape& filters);
// The text of a `convolution` that is to run in Winograd's form.
inline constexpr char kWinograd[] = "winograd";

// Appends single-result nodes to a list.
class Builder {
 public:
  Builder(Function& function, std::vector<Node>& nodes)
      : function_(function), nodes_(nodes) {}

  // A copy, since adding a value may move the types.
  Type TypeOf(Value value) const { return function_.types[value]; }

  Value Add(Op op, std::vector<Value> operands, Type type,
            std::vector<Size> sizes = {}, std::string text = {});
  Value Elementwise(Op op, std::vector<Value> operands);
  Value Fill(Type type, std::string text);
  Value Reshape(Value value, Shape shape);
  Value Broadcast(Value value, Shape shape);
  Value Permute(Value value, const std::vector<int>& axes);
  Value Reduce(Op op, Value value, int axis);
  Value Slice(Value value, int axis, const Size& start, const Size& count,
              const Size& step = 1);
  // Makes the node that defined the last value define `value` instead.
  void RenameLast(Value value) { nodes_.back().results = {value}; }
  void SetLastOrigin(int32_t origin) { nodes_.back().origin = origin; }

 private:
  Function& function_;
  std::vector<Node>& nodes_;
};

// Visits a node's operands, and all that its regions read or return.
void ForEachUse(const Node& node, const std::function<void(Value)>& visit);
// Visits the regions inside `region`, innermost first, and then `region`.
void ForEachRegion(Region& region, const std::function<void(Region&)>& visit);
bool HasEffects(const Node& node);
// Whether it is a `cast` of halves or of i8 to a wider type.
bool IsWidening(const Function& function, const Node& node);

// The optional operands of an `attention`.
std::optional<Value> AttentionBias(const Function& function, const Node& node);
std::optional<Value> AttentionEnds(const Function& function, const Node& node);

}  // namespace ingot::ir

#endif  // COMPILER_IR_IR_H_
