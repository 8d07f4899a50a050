#include "compiler/codegen/scalar_ops.h"

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/type_rules.h"
#include "runtime/format/kernel_abi.h"

namespace ingot::codegen {
namespace {

using format::BinaryMath;
using format::UnaryMath;
using ir::Op;

// A shorter product stays in f32, and so overflows where eager's does.
constexpr int64_t kLongestSingleProduct = 2048;

std::string Cast(DType from, DType to, std::string value) {
  if (from == to) return value;
  if (ir::TypeSetOf(from) == ir::kStorageFloats) {
    value = Cat("from_", DTypeName(from), "(", value, ")");
    from = DType::kF32;
  }
  if (ir::TypeSetOf(to) == ir::kStorageFloats) {
    return Cat("to_", DTypeName(to), "((f32)", value, ")");
  }
  if (to == DType::kBool) return Cat(value, " != 0");
  if (ir::TypeSetOf(from) == ir::kFloats &&
      ir::TypeSetOf(to) == ir::kIntegers) {
    const bool is_wide = to == DType::kI64 || to == DType::kU8;
    value = Cat(is_wide ? "to_i64(" : "to_i32(", value, ")");
  }
  return Cat("(", ScalarType(to), ")", value);
}

std::optional<Expression> MathCall(Op op, DType dtype,
                                   const std::string& arguments) {
  static const std::map<Op, UnaryMath> kUnary = {
      {Op::kExp, UnaryMath::kExp},     {Op::kExpm1, UnaryMath::kExpm1},
      {Op::kLog, UnaryMath::kLog},     {Op::kLog1p, UnaryMath::kLog1p},
      {Op::kTanh, UnaryMath::kTanh},   {Op::kErf, UnaryMath::kErf},
      {Op::kErfc, UnaryMath::kErfc},   {Op::kLgamma, UnaryMath::kLgamma},
      {Op::kSin, UnaryMath::kSin},     {Op::kCos, UnaryMath::kCos},
      {Op::kTan, UnaryMath::kTan},     {Op::kAsin, UnaryMath::kAsin},
      {Op::kAcos, UnaryMath::kAcos},   {Op::kAtan, UnaryMath::kAtan},
      {Op::kSinh, UnaryMath::kSinh},   {Op::kCosh, UnaryMath::kCosh},
      {Op::kAsinh, UnaryMath::kAsinh}, {Op::kAcosh, UnaryMath::kAcosh},
      {Op::kAtanh, UnaryMath::kAtanh}};
  static const std::map<Op, BinaryMath> kBinary = {
      {Op::kPow, BinaryMath::kPow},
      {Op::kAtan2, BinaryMath::kAtan2},
      {Op::kFmod, BinaryMath::kFmod}};
  // Each dialect has these for f32, and the first two for f64.
  static const std::set<Op> kPolynomials = {
      Op::kExp,  Op::kLog,  Op::kExpm1, Op::kLog1p, Op::kTanh,
      Op::kErf,  Op::kSin,  Op::kCos,   Op::kTan,   Op::kAsin,
      Op::kAcos, Op::kAtan, Op::kAtan2, Op::kPow};
  const std::string_view name = ir::Info(op).name;
  if (dtype == DType::kF32 ? kPolynomials.contains(op)
                           : op == Op::kExp || op == Op::kLog) {
    return Expression{Cat(name, "_", DTypeName(dtype), "(", arguments, ")"),
                      Cost::kPolynomial};
  }
  const auto from_table = [&](const char* table, auto number) {
    return Expression{Cat(table, "(", name, ", ", static_cast<int>(number),
                          ")(", arguments, ")"),
                      Cost::kLibraryCall};
  };
  if (kUnary.contains(op)) return from_table("UNARY", kUnary.at(op));
  if (kBinary.contains(op)) return from_table("BINARY", kBinary.at(op));
  return std::nullopt;
}

const char* Infix(Op op, bool is_float) {
  static const std::map<Op, const char*> kAnyType = {
      {Op::kEq, " == "}, {Op::kNe, " != "}, {Op::kLt, " < "}, {Op::kLe, " <= "},
      {Op::kAnd, " & "}, {Op::kOr, " | "},  {Op::kXor, " ^ "}};
  static const std::map<Op, const char*> kFloat = {{Op::kAdd, " + "},
                                                   {Op::kSub, " - "},
                                                   {Op::kMul, " * "},
                                                   {Op::kDiv, " / "}};
  if (kAnyType.contains(op)) return kAnyType.at(op);
  return is_float && kFloat.contains(op) ? kFloat.at(op) : nullptr;
}

std::string DoubleLiteral(double value) {
  if (std::isnan(value)) return "(f64)NOT_A_NUMBER";
  if (std::isinf(value)) return value > 0 ? "(f64)INFINITE" : "(f64)-INFINITE";
  std::array<char, 32> digits{};
  std::string text(digits.data(),
                   std::to_chars(digits.begin(), digits.end(), value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string ScalarType(DType dtype) { return DTypeName(dtype); }

std::string MemoryType(DType dtype) {
  return dtype == DType::kBool ? "u8" : ScalarType(dtype);
}

std::string Literal(DType dtype, const std::string& number) {
  int64_t integer = 0;
  const char* const last = number.data() + number.size();
  const auto [end, error] = std::from_chars(number.data(), last, integer);
  if (error == std::errc() && end == last && number != "-0") {
    const std::string text = integer == std::numeric_limits<int64_t>::min()
                                 ? "(-9223372036854775807LL - 1)"
                                 : Cat(integer, "LL");
    return Cat("(", Cast(DType::kI64, dtype, text), ")");
  }
  const double value = ir::ParseNumber(number).value();
  return Cat("(", Cast(DType::kF64, dtype, DoubleLiteral(value)), ")");
}

Expression Elementwise(Op op, DType from, DType to,
                       const std::vector<std::string>& operands) {
  const std::string& a = operands[0];
  const bool is_float = ir::TypeSetOf(from) == ir::kFloats;
  if (op == Op::kCast) return {Cast(from, to, a)};
  if (op == Op::kSelect) {
    return {Cat(a, " ? ", operands[1], " : ", operands[2])};
  }
  if (op == Op::kNot) return {Cat(from == DType::kBool ? "!" : "~", a)};
  if (op == Op::kNeg && is_float) return {"-" + a};
  if (op == Op::kSigmoid) {
    const Expression power = Elementwise(Op::kExp, from, to, {"-" + a});
    return {from == DType::kF32 ? Cat("sigmoid_f32(", a, ")")
                                : Cat("1 / (1 + ", power.text, ")"),
            power.cost};
  }
  if (const char* infix = Infix(op, is_float)) return {a + infix + operands[1]};
  if (is_float) {
    if (auto call = MathCall(op, from, Join(operands))) return *call;
  }
  const bool is_generic = op == Op::kMax || op == Op::kMin || !is_float;
  return {Cat(ir::Info(op).name, "_of",
              is_generic ? Cat("<", ScalarType(from), ">") : "", "(",
              Join(operands), ")")};
}

std::string Accumulator(Op op, DType dtype, int64_t count, int lanes) {
  const int64_t longest =
      op == Op::kSum ? kLongestSingleSum * lanes : kLongestSingleProduct;
  const std::string type = MemoryType(dtype);
  const std::string wide = ir::TypeSetOf(dtype) == ir::kIntegers
                               ? "u64"
                               : (count > longest ? "f64" : type);
  switch (op) {
    case Op::kSum:
      return Cat("Sum<", type, ", ", wide, ">");
    case Op::kProd:
      return Cat("Product<", type, ", ", wide, ">");
    case Op::kAmax:
    case Op::kAmin:
      return Cat("Extreme<", type, op == Op::kAmax ? ", true>" : ", false>");
    case Op::kArgmax:
    case Op::kArgmin:
      return Cat("ArgExtreme<", type,
                 op == Op::kArgmax ? ", true>" : ", false>");
    default:
      throw InternalError("not a reduction");
  }
}

std::string ScanAccumulator(const ir::Node& scan, DType dtype) {
  static const std::map<std::string, Op> kReductions = {{"add", Op::kSum},
                                                        {"mul", Op::kProd},
                                                        {"max", Op::kAmax},
                                                        {"min", Op::kAmin}};
  // Eager's scans accumulate in f64 at every length.
  return Accumulator(kReductions.at(scan.text), dtype, ir::Interval::kInfinity);
}

}  // namespace ingot::codegen
