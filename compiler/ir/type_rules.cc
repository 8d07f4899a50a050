#include "compiler/ir/type_rules.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "compiler/base/text.h"
#include "compiler/ir/printer.h"
#include "runtime/format/quantization.h"

namespace ingot::ir {
namespace {

bool MayEqual(const Size& a, const Size& b) {
  return a == b || Apply(AtomKind::kEq, a, b) != 0;
}

bool AreEqual(const Size& a, const Size& b) { return a == b; }

using SizeTest = bool (*)(const Size&, const Size&);

void RequireMatchBy(SizeTest equal, const Type& actual, const Type& expected) {
  if (actual.dtype != expected.dtype ||
      !std::ranges::equal(actual.shape, expected.shape, equal)) {
    throw Violation(
        Cat("expected ", ToString(expected), ", found ", ToString(actual)));
  }
}

bool IsCombiner(const std::string& text) {
  return text == "add" || text == "mul" || text == "max" || text == "min";
}

// Works out each operator's result type. Where the operands leave a size open,
// it is read from the declared result.
class TypeRules {
 public:
  TypeRules(const Function& function, const Node& node, SizeTest equal)
      : function_(function),
        node_(node),
        declared_(function.types[node.result()]),
        equal_(equal) {}

  void Check(const Module& module) const { Match(declared_, Result(module)); }

 private:
  Type Result(const Module& module) const {
    switch (node_.kind()) {
      case OpKind::kLeaf:
        return Leaf(module);
      case OpKind::kElementwise:
        return Elementwise();
      case OpKind::kMovement:
        return Movement();
      case OpKind::kReduction:
        return Reduction();
      default:
        return Other();
    }
  }

  Type Leaf(const Module& module) const {
    switch (node_.op) {
      case Op::kWeight:
        return module
            .weights[RequireLiteralBelow(node_.sizes[0], module.weights.size())]
            .StoredType();
      case Op::kScales: {
        const Weight& weight = module.weights[RequireLiteralBelow(
            node_.sizes[0], module.weights.size())];
        Require(weight.quantization != format::Quantization::kNone &&
                    node_.sizes[1] == weight.ScalesOffset(),
                "the weight has no such scales");
        return weight.ScalesType();
      }
      case Op::kState:
        return module
            .states[RequireLiteralBelow(node_.sizes[0], module.states.size())];
      case Op::kDerived:
        return module.derived[RequireLiteralBelow(node_.sizes[0],
                                                  module.derived.size())];
      case Op::kEmpty:
        return declared_;
      case Op::kSize:
        return {DType::kI64, {}};
      case Op::kIota:
        Require(declared_.rank() == 1, "the rank must be 1");
        return {DType::kI64, declared_.shape};
      default:
        Require(ParseNumber(node_.text).has_value(), "expected a number");
        return declared_;
    }
  }

  Type Elementwise() const {
    Type type = Operand(node_.operands.size() - 1);
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const bool is_condition = node_.op == Op::kSelect && i == 0;
      Match(Operand(i), {is_condition ? DType::kBool : type.dtype, type.shape});
    }
    if (node_.Has(kComparison)) type.dtype = DType::kBool;
    if (node_.op == Op::kCast) type.dtype = declared_.dtype;
    return type;
  }

  Type Movement() const {
    Type type = Operand(0);
    switch (node_.op) {
      case Op::kReshape:
        Require(equal_(type.Elements(), declared_.Elements()),
                "the number of elements must not change");
        return {type.dtype, declared_.shape};
      case Op::kBroadcast:
        for (int i = 0; i < type.rank(); ++i) {
          if (type.shape[i] == 1) type.shape[i] = Declared(i);
        }
        return type;
      case Op::kPermute:
        return Permuted();
      case Op::kUnpanels:
        Require(declared_.rank() == 2, "the rank must be 2");
        Match(type, {declared_.dtype, PanelShape(declared_.shape)});
        return declared_;
      case Op::kSlice:
        type.shape[Axis()] = Declared(Axis());
        RequireInBounds(Declared(Axis()));
        return type;
      default:
        type.shape[Axis()] = Declared(Axis() + 1);
        type.shape.insert(type.shape.begin() + Axis(), Declared(Axis()));
        return type;
    }
  }

  Type Reduction() const {
    Type type = Operand(0);
    for (size_t i = 0; i < node_.sizes.size(); ++i) {
      type.shape[Axis(i)] = 1;
      Require(i == 0 || Axis(i - 1) < Axis(i), "the axes must ascend");
    }
    if (node_.Has(kGivesIndex)) type.dtype = DType::kI64;
    return type;
  }

  Type Other() const {
    if (node_.op == Op::kFftTables)
      return {declared_.dtype, FftTablesShape(node_.sizes[0])};
    Require(!node_.operands.empty(), "expected an operand");
    const Type& first = Operand(0);
    switch (node_.op) {
      case Op::kGather:
        return {first.dtype, AlongAxis(1, DType::kI64).shape};
      case Op::kPad:
        return Padded();
      case Op::kDequantize:
        return Dequantized();
      case Op::kConcat:
        return Concatenated();
      case Op::kUpdate:
        RequireInBounds(AlongAxis(1, first.dtype).shape[Axis()]);
        return first;
      case Op::kScatter:
        Match(Operand(2), {first.dtype, AlongAxis(1, DType::kI64).shape});
        if (node_.text != "set") RequireCombiner();
        return first;
      case Op::kScan:
        Axis();
        RequireCombiner();
        return first;
      case Op::kArgsort: {
        RequireLiteralBelow(node_.sizes[1], 2);
        Type positions{DType::kI64, first.shape};
        positions.shape[Axis()] = Declared(Axis());
        return positions;
      }
      case Op::kPanels:
        Require(first.rank() >= 2, "the rank must be 2 or more");
        return {first.dtype, PanelShape(first.shape)};
      case Op::kAttention:
        return Attention();
      case Op::kConvolution:
        return Convolution();
      case Op::kFft:
        return Fft();
      case Op::kWinogradPanels:
        Require(first.rank() == 4, "the rank must be 4");
        Match(first, {DType::kF32, {first.shape[0], first.shape[1], 3, 3}});
        return {first.dtype, WinogradShape(first.shape)};
      default:
        return MatrixProduct();
    }
  }

  void Match(const Type& actual, const Type& expected) const {
    RequireMatchBy(equal_, actual, expected);
  }
  const Type& Operand(size_t i) const {
    return function_.types[node_.operands[i]];
  }
  int Axis(size_t i = 0) const {
    return RequireLiteralBelow(node_.sizes[i], Operand(0).shape.size());
  }
  const Size& Declared(int axis) const {
    Require(axis >= 0 && axis < declared_.rank(),
            "the result has too few axes");
    return declared_.shape[axis];
  }

  // Operand `i`, which must equal operand 0 except along the axis.
  const Type& AlongAxis(size_t i, DType dtype) const {
    Type expected{dtype, Operand(0).shape};
    Require(Operand(i).rank() == expected.rank(), "the ranks must be equal");
    expected.shape[Axis()] = Operand(i).shape[Axis()];
    Match(Operand(i), expected);
    return Operand(i);
  }

  void RequireCombiner() const {
    Require(IsCombiner(node_.text), "expected add, mul, max or min");
    const bool is_extreme = node_.text == "max" || node_.text == "min";
    Require(
        (TypeSetOf(Operand(0).dtype) & (is_extreme ? kOrdered : kNumbers)) != 0,
        "the element type is not accepted");
  }

  void RequireInBounds(const Size& count) const {
    if (RangeOf(count).low <= 0) return;
    const Size& first = node_.sizes[1];
    for (const Size& end : {first, first + (count - 1) * node_.sizes[2]}) {
      Require(!ProvablyAtMost(end, -1) &&
                  !ProvablyAtMost(Operand(0).shape[Axis()], end),
              "the slice is out of bounds");
    }
  }

  Type Permuted() const {
    const Type& source = Operand(0);
    Require(node_.sizes.size() == source.shape.size(), "expected every axis");
    Type type{source.dtype, {}};
    for (size_t i = 0; i < node_.sizes.size(); ++i) {
      Require(std::ranges::count(node_.sizes, node_.sizes[i]) == 1,
              "an axis is repeated");
      type.shape.push_back(source.shape[Axis(i)]);
    }
    return type;
  }

  Type Concatenated() const {
    Type type = Operand(0);
    Size& total = type.shape[Axis()];
    for (size_t i = 1; i < node_.operands.size(); ++i) {
      total = total + AlongAxis(i, type.dtype).shape[Axis()];
    }
    return type;
  }

  Type Padded() const {
    Type type = Operand(0);
    Require(ParseNumber(node_.text).has_value(), "expected a number");
    Require(RangeOf(type.shape[Axis()]).low > 0, "the axis may be empty");
    type.shape[Axis()] = Declared(Axis());
    return type;
  }

  // The types of the codes and scales that stand for a [K, N] matrix.
  static std::pair<Type, Type> QuantizedTypes(DType codes, const Size& depth,
                                              const Size& columns) {
    if (codes != DType::kI32) {
      return {{DType::kI8, {depth, columns}}, {DType::kF32, {1, columns}}};
    }
    const Size groups = CeilDiv(depth, format::kInt4Group);
    return {
        {codes, {groups * (format::kInt4Group / format::kInt4Word), columns}},
        {DType::kBF16, {groups, columns}}};
  }

  Type Dequantized() const {
    Require(declared_.rank() == 2 &&
                (TypeSetOf(declared_.dtype) & (kFloats | kStorageFloats)) != 0,
            "expected a matrix of floats");
    const auto [codes, scales] =
        QuantizedTypes(Operand(0).dtype, Declared(0), Declared(1));
    Match(Operand(0), codes);
    Match(Operand(1), scales);
    return declared_;
  }

  Type Convolution() const {
    const size_t count = node_.operands.size();
    Require(count >= 2 && count <= 4, "expected 2 to 4 operands");
    Require(Operand(0).rank() == 4 && Operand(1).rank() == 4,
            "expected operands of rank 4");
    const Shape& image = Operand(0).shape;
    const Shape& filters = Operand(1).shape;
    const bool is_depthwise = node_.text == kDepthwise;
    const int64_t groups = GroupsOf(image, filters);
    Match(Operand(0), {DType::kF32,
                       {image[0], image[1], image[2],
                        is_depthwise ? filters[0] : filters[1] * groups}});
    Require(Mod(filters[0], groups) == 0, "the groups must divide the filters");
    const Size depth = Product({filters.begin() + 1, filters.end()});
    Require(Operand(1).dtype == DType::kF32, "expected f32 filters");
    if (is_depthwise) {
      Require(count == 3, "expected 3 operands");
      Match(Operand(2), {DType::kF32, {filters[2] * filters[3], filters[0]}});
    } else if (count == 3 && node_.text == kWinograd &&
               Operand(2).dtype == DType::kF32) {
      Match(Operand(2), {DType::kF32, WinogradShape(filters)});
    } else if (count == 3 && Operand(2).dtype == DType::kF32) {
      const int64_t fold = FoldOf(node_);
      MatchPanels(2, {groups, FloorDiv(depth, fold),
                      FloorDiv(filters[0], groups) * fold});
    } else if (count > 2) {
      MatchPanels(2, {depth, filters[0]});
    }
    return {DType::kF32, {image[0], Declared(1), Declared(2), filters[0]}};
  }

  Type Fft() const {
    const bool is_inverse = RequireLiteralBelow(node_.sizes[0], 2) == 1;
    Require(node_.operands.size() <= 2, "expected 1 or 2 operands");
    Require(Operand(0).rank() == 3 && declared_.rank() == 3,
            "the rank must be 3");
    const Shape& times = (is_inverse ? declared_ : Operand(0)).shape;
    const bool is_real = times[2] == 1;
    const DType dtype = Operand(0).dtype;
    const Type signal{dtype, {times[0], times[1], is_real ? 1 : 2}};
    const Type spectrum{
        dtype, {times[0], is_real ? FloorDiv(times[1], 2) + 1 : times[1], 2}};
    Match(Operand(0), is_inverse ? spectrum : signal);
    if (node_.operands.size() == 2)
      Match(Operand(1), {dtype, FftTablesShape(times[1])});
    return is_inverse ? signal : spectrum;
  }

  Type MatrixProduct() const {
    const bool has_panels = node_.op == Op::kMatmulPanels;
    const size_t count = node_.operands.size();
    Require(count == 2 || count == 3, "expected 2 or 3 operands");
    Type type = Operand(0);
    const Type& right = Operand(1);
    const int batch_rank = right.rank() - (has_panels ? 3 : 2);
    Require(type.rank() >= 1 && batch_rank >= 0 &&
                (batch_rank == 0 || batch_rank == type.rank() - 2),
            "the ranks do not fit");
    const Size& columns = Declared(type.rank() - 1);
    Shape expected(type.shape.begin(), type.shape.begin() + batch_rank);
    expected.push_back(type.shape.back());
    expected.push_back(columns);
    if (has_panels) {
      type.dtype = MatchPanels(1, expected);
    } else {
      Match(right, {type.dtype, expected});
    }
    type.shape.back() = columns;
    if (TypeSetOf(type.dtype) == kStorageFloats) type.dtype = DType::kF32;
    return type;
  }

  // Checks the operands from `first` on, which stand for such a matrix. Returns
  // the element type of operand 0 times it.
  DType MatchPanels(size_t first, const Shape& matrix) const {
    const Type& right = Operand(first);
    const bool has_scales = node_.operands.size() > first + 1;
    if (Operand(0).dtype == DType::kU8 && !has_scales) {
      Match(right, {DType::kI8, PanelShape(matrix)});
      return DType::kI32;
    }
    Require(Operand(0).dtype == DType::kF32, "expected f32 or u8");
    if (!has_scales) {
      const bool is_half = TypeSetOf(right.dtype) == kStorageFloats;
      Match(right, {is_half ? right.dtype : DType::kF32, PanelShape(matrix)});
      return DType::kF32;
    }
    Require(matrix.size() == 2, "only one matrix may have scales");
    const auto [codes, scales] =
        QuantizedTypes(right.dtype, matrix[0], matrix[1]);
    Match(right, {codes.dtype, PanelShape(codes.shape)});
    Match(Operand(first + 1), {scales.dtype, PanelShape(scales.shape)});
    return DType::kF32;
  }

  Type Attention() const {
    Require(node_.operands.size() >= 3, "expected 3 or more operands");
    const bool has_ends = AttentionEnds(function_, node_).has_value();
    const size_t count = node_.operands.size() - (has_ends ? 1 : 0);
    Require(count <= 4, "expected at most a bias and ends after the values");
    const auto half_or = [&](size_t i, DType otherwise) {
      return TypeSetOf(Operand(i).dtype) == kStorageFloats ? Operand(i).dtype
                                                           : otherwise;
    };
    const DType dtype = half_or(0, DType::kF32);
    const DType cached = dtype == DType::kF32 ? half_or(1, dtype) : dtype;
    const std::array dtypes = {dtype, cached, cached, DType::kF32};
    for (size_t i = 0; i < count; ++i) {
      Require(Operand(i).rank() == 4 && Operand(i).dtype == dtypes[i],
              "expected f32 operands of rank 4, or halves but for the bias");
    }
    RequireLiteralBelow(node_.sizes[0], kSoftmaxOfReplaced + 1);
    Require(ParseNumber(node_.text).has_value(), "expected a scale");
    const Shape& q = Operand(0).shape;
    const Size& keys = Operand(1).shape[1];
    const Size& width = Operand(2).shape[3];
    const Size& own = Operand(1).shape[2];
    const bool shares = own.is_constant() && q[2].is_constant() &&
                        own.constant() > 0 &&
                        q[2].constant() % own.constant() == 0;
    const Size& heads = shares ? own : q[2];
    Match(Operand(1), {cached, {q[0], keys, heads, q[3]}});
    Match(Operand(2), {cached, {q[0], keys, heads, width}});
    if (count == 4) {
      Match(Operand(3), {DType::kF32, {q[0], q[2], q[1], keys}});
    }
    if (has_ends && Operand(count).rank() != 0) {
      Match(Operand(count), {DType::kI64, {q[0], q[1]}});
    }
    return {dtype, {q[0], q[1], q[2], width}};
  }

  const Function& function_;
  const Node& node_;
  const Type& declared_;
  SizeTest equal_;
};

}  // namespace

void Require(bool holds, const char* rule) {
  if (!holds) throw Violation(rule);
}

void RequireMatch(const Type& actual, const Type& expected) {
  RequireMatchBy(MayEqual, actual, expected);
}

int RequireLiteralBelow(const Size& size, size_t limit) {
  Require(size.is_constant() && static_cast<size_t>(size.constant()) < limit,
          "an axis or a number is out of range");
  return static_cast<int>(size.constant());
}

int64_t GroupsOf(const Shape& image, const Shape& filters) {
  const Size& channels = image[3];
  const Size& each = filters[1];
  if (!channels.is_constant() || !each.is_constant() || each == 0) return 1;
  return std::max<int64_t>(channels.constant() / each.constant(), 1);
}

int64_t FoldOf(const Node& convolution) {
  return static_cast<int64_t>(ParseNumber(convolution.text).value_or(1));
}

std::optional<double> ParseNumber(const std::string& text) {
  double number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last) return std::nullopt;
  return number;
}

std::string NumberText(double number) {
  std::array<char, 32> text{};
  char* end = std::to_chars(text.data(), text.data() + text.size(), number).ptr;
  return {text.data(), end};
}

void CheckTypes(const Module& module, const Function& function,
                const Node& node) {
  Require(node.results.size() == 1, "expected one result");
  TypeRules(function, node, MayEqual).Check(module);
}

bool HasExactTypes(const Module& module, const Function& function,
                   const Node& node) {
  try {
    TypeRules(function, node, AreEqual).Check(module);
    return true;
  } catch (const Violation&) {
    return false;
  }
}

}  // namespace ingot::ir
