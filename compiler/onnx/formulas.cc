#include "compiler/onnx/formulas.h"

#include <cmath>
#include <numbers>

#include "compiler/onnx/operators.h"

namespace ingot::onnx {
namespace {

using ir::Op;
using std::numbers::pi;

// Arithmetic in one element type.
class Formulas {
 public:
  Formulas(Builder& builder, DType dtype) : b_(builder), dtype_(dtype) {}

  Id OfFloats(Op op, Id x, Id y) {
    switch (op) {
      case Op::kExpm1:
        return Expm1(x);
      case Op::kLog1p:
        return Log1p(x);
      case Op::kErf:
        return Erf(x);
      case Op::kErfc:
        return Erfc(x);
      case Op::kTrunc:
        return Where(Less(x, Number(0)), b_.Op("Ceil", {x}),
                     b_.Op("Floor", {x}));
      case Op::kFmod:
        return b_.Op("Mod", {x, y}, {IntAttribute("fmod", 1)});
      case Op::kCopysign:
        return WithSignOf(y, Abs(x));
      case Op::kAtan2:
        return Atan2(x, y);
      default:
        return dtype_ == DType::kF64 ? OfDoubles(op, x) : kOmitted;
    }
  }

  Id OfIntegers(Op op, Id x, Id y) {
    if (op == Op::kShl || op == Op::kShr) return Shift(op, x, y);
    if (op == Op::kPow) return IntegerPower(x, y);
    if (op != Op::kDiv && op != Op::kFmod) return kOmitted;
    // Dividing by 0, or the least integer by -1, may end the process.
    const Id is_unit = b_.Op("Or", {Equal(y, 0), Equal(y, -1)});
    const Id quotient =
        Where(is_unit, Mul(x, y), Div(x, Where(is_unit, Number(1), y)));
    if (op == Op::kDiv) return quotient;
    return Where(is_unit, Number(0), Sub(x, Mul(quotient, y)));
  }

 private:
  // The step of the midpoint rule in ErfcSum, whose error is exp(-(pi / h)^2).
  static constexpr double kStep = 0.5;

  Id Number(double value) { return b_.Scalar(dtype_, value); }
  Id Add(Id x, Id y) { return b_.Op("Add", {x, y}); }
  Id Sub(Id x, Id y) { return b_.Op("Sub", {x, y}); }
  Id Mul(Id x, Id y) { return b_.Op("Mul", {x, y}); }
  Id Div(Id x, Id y) { return b_.Op("Div", {x, y}); }
  Id Abs(Id x) { return b_.Op("Abs", {x}); }
  Id Neg(Id x) { return b_.Op("Neg", {x}); }
  Id Exp(Id x) { return b_.Op("Exp", {x}); }
  Id Sqrt(Id x) { return b_.Op("Sqrt", {x}); }
  Id Scaled(Id x, double factor) { return Mul(x, Number(factor)); }
  Id Equal(Id x, double value) { return b_.Op("Equal", {x, Number(value)}); }
  Id Less(Id x, Id y) { return b_.Op("Less", {x, y}); }
  Id Where(Id c, Id x, Id y) { return b_.Op("Where", {c, x, y}); }
  // Unlike Min, it keeps NaN in every runtime.
  Id AtMost(Id x, double most) {
    const Id limit = Number(most);
    return Where(Less(limit, x), limit, x);
  }

  // ONNX Runtime has these for f32 alone.
  Id OfDoubles(Op op, Id x) {
    const Id one = Number(1);
    switch (op) {
      case Op::kCos:
        return Cos(x);
      case Op::kTan:
        return Div(b_.Op("Sin", {x}), Cos(x));
      case Op::kAtan:
        return Atan2(x, one);
      case Op::kAsin:
        return Atan2(x, Sqrt(Mul(Sub(one, x), Add(one, x))));
      case Op::kAcos:
        return Atan2(Sqrt(Mul(Sub(one, x), Add(one, x))), x);
      case Op::kCosh:
        return Cosh(x);
      case Op::kSinh:
        return Mul(b_.Op("Tanh", {x}), Cosh(x));
      case Op::kAtanh:
        return Scaled(Sub(Log1p(x), Log1p(Neg(x))), 0.5);
      case Op::kAsinh: {
        const Id square = Mul(x, x);
        const Id rest = Div(square, Add(one, Sqrt(Add(square, one))));
        return WithSignOf(x, LogOfDoubleIfHuge(Abs(x), Add(Abs(x), rest)));
      }
      case Op::kAcosh: {
        const Id excess = Sub(x, one);
        return LogOfDoubleIfHuge(
            x, Add(excess, Mul(Sqrt(excess), Sqrt(Add(x, one)))));
      }
      default:
        return kOmitted;
    }
  }

  // Near its zeros the difference would cancel, but sin(2x) / 2 sin(x) does
  // not.
  Id Cos(Id x) {
    const Id half = b_.Op("Sin", {Scaled(x, 0.5)});
    const Id difference = Sub(Number(1), Scaled(Mul(half, half), 2));
    const Id ratio =
        Div(b_.Op("Sin", {Scaled(x, 2)}), Scaled(b_.Op("Sin", {x}), 2));
    return Where(Less(Abs(ratio), Number(0.5)), ratio, difference);
  }

  // Through exp(x / 2), which stays finite as long as the result does.
  Id Cosh(Id x) {
    const Id root = Exp(Scaled(Abs(x), 0.5));
    return Add(Mul(Scaled(root, 0.5), root), Scaled(Exp(Neg(Abs(x))), 0.5));
  }

  // log(2x) where squaring x could overflow, and else log1p(otherwise).
  Id LogOfDoubleIfHuge(Id x, Id otherwise) {
    return Where(Less(Number(1e10), x),
                 Add(b_.Op("Log", {x}), Number(std::numbers::ln2)),
                 Log1p(otherwise));
  }

  // Nothing in this product cancels near 0.
  Id Expm1(Id x) {
    return Mul(b_.Op("Tanh", {Scaled(x, 0.5)}), Add(Exp(x), Number(1)));
  }

  // The ratio undoes the rounding of 1 + x, which matters only for a small x.
  Id Log1p(Id x) {
    const Id sum = Add(x, Number(1));
    const Id log = b_.Op("Log", {sum});
    const Id ratio = Div(x, Sub(sum, Number(1)));
    return Where(Equal(sum, 1), x,
                 Where(Less(x, Number(1)), Mul(log, ratio), log));
  }

  // For x >= 0, erfc(x) is 2x/pi exp(-x^2) times the integral of
  // exp(-t^2) / (t^2 + x^2) over t > 0. This is the midpoint rule for that.
  // Below pi / h, the integrand's pole adds 2 / (1 + exp(2 pi x / h)).
  Id ErfcSum(Id x) {
    const Id square = Mul(x, x);
    Id sum = Number(0);
    for (int k = dtype_ == DType::kF64 ? 12 : 8; k >= 0; --k) {
      const double t = (k + 0.5) * kStep;
      sum = Add(sum, Div(Number(std::exp(-t * t)), Add(square, Number(t * t))));
    }
    return Mul(Mul(sum, Scaled(x, 2 * kStep / pi)), Exp(Neg(square)));
  }

  Id Erfc(Id x) {
    const Id size = AtMost(Abs(x), 30);
    const Id pole =
        Div(Number(2), Add(Number(1), Exp(Scaled(size, 2 * pi / kStep))));
    const Id tail = Add(ErfcSum(size),
                        Where(Less(size, Number(pi / kStep)), pole, Number(0)));
    return Where(Less(x, Number(0)), Sub(Number(2), tail), tail);
  }

  Id Erf(Id x) {
    // ONNX Runtime's gives a number for NaN.
    if (dtype_ == DType::kF32) {
      return Where(b_.Op("IsNaN", {x}), x, b_.Op("Erf", {x}));
    }
    const Id size = AtMost(Abs(x), 30);
    return WithSignOf(
        x, Sub(b_.Op("Tanh", {Scaled(size, pi / kStep)}), ErfcSum(size)));
  }

  // The reciprocal tells -0 from 0.
  Id HasSign(Id x) { return Less(Add(x, b_.Op("Reciprocal", {x})), Number(0)); }

  Id WithSignOf(Id sign, Id size) {
    return Mul(size, Where(HasSign(sign), Number(-1), Number(1)));
  }

  // In f64, the angle in f32 and then the tangent of what it misses by.
  Id AngleOfSlope(Id slope) {
    if (dtype_ == DType::kF32) return b_.Op("Atan", {slope});
    const Id finite = AtMost(slope, 1e30);
    const Id rough =
        b_.Cast(b_.Op("Atan", {b_.Cast(finite, DType::kF32)}), dtype_);
    const Id sine = b_.Op("Sin", {rough});
    const Id cosine = Cos(rough);
    return Add(rough, Div(Sub(Mul(finite, cosine), sine),
                          Add(cosine, Mul(finite, sine))));
  }

  Id Atan2(Id y, Id x) {
    const Id rise = Abs(y);
    const Id run = Abs(x);
    // Equal sizes may be two zeros or two infinities.
    const Id angle = AngleOfSlope(Where(
        b_.Op("Equal", {rise, run}),
        b_.Op("Min", {Number(1), b_.Op("Ceil", {rise})}), Div(rise, run)));
    return WithSignOf(y, Where(HasSign(x), Sub(Number(pi), angle), angle));
  }

  // By squaring, since ONNX Runtime's Pow goes through a double. A negative
  // exponent gives 0 unless the base is 1 or -1, for which its parity decides.
  Id IntegerPower(Id x, Id exponent) {
    Id power = Number(1);
    Id square = x;
    for (int bit = 0; bit < DTypeBytes(dtype_) * 8 - 1; ++bit) {
      const Id mask = b_.Integer(dtype_, int64_t{1} << bit);
      const Id is_clear = Equal(b_.Op("BitwiseAnd", {exponent, mask}), 0);
      power = Where(is_clear, power, Mul(power, square));
      square = Mul(square, square);
    }
    const Id is_fraction = b_.Op(
        "And", {Less(exponent, Number(0)), b_.Op("Not", {Equal(Abs(x), 1)})});
    return Where(is_fraction, Number(0), power);
  }

  // BitShift takes only unsigned types, and counts below their width.
  Id Shift(Op op, Id x, Id count) {
    constexpr int64_t kUnsigned64 = 13;
    const std::string to_unsigned = IntAttribute("to", kUnsigned64);
    const Id is_small = b_.Op(
        "And",
        {Less(Number(-1), count),
         Less(count, Number(static_cast<double>(DTypeBytes(dtype_) * 8)))});
    // Flipping a negative number's bits makes zeros the right ones to shift in.
    const Id flip = op == Op::kShr
                        ? Where(Less(x, Number(0)), Number(-1), Number(0))
                        : Number(0);
    const Id shifted = b_.Op(
        "BitShift",
        {b_.Op("Cast", {b_.Op("BitwiseXor", {x, flip})}, {to_unsigned}),
         b_.Op("Cast", {Where(is_small, count, Number(0))}, {to_unsigned})},
        {TextAttribute("direction", op == Op::kShl ? "LEFT" : "RIGHT")});
    return b_.Op("BitwiseXor",
                 {Where(is_small, b_.Cast(shifted, dtype_), Number(0)), flip});
  }

  Builder& b_;
  DType dtype_;
};

}  // namespace

Id WriteFormula(Builder& builder, Op op, DType dtype, Id x, Id y) {
  Formulas formulas(builder, dtype);
  return IsFloat(dtype) ? formulas.OfFloats(op, x, y)
                        : formulas.OfIntegers(op, x, y);
}

}  // namespace ingot::onnx
