// Floating-point arithmetic. Approximate instructions give the exact result,
// rounded, which is within every bound that PTX states.

#include <bit>
#include <cmath>

#include "tests/gpu/emulator/lanewise.h"

namespace ingot::emulator {
namespace {

// A GPU's single-precision arithmetic gives just one NaN.
float Canonical(float x) {
  return std::isnan(x) ? std::bit_cast<float>(0x7FFFFFFF) : x;
}
double Canonical(double x) { return x; }

// A NaN loses, and -0 is below +0.
template <typename T>
T Smaller(T a, T b) {
  return Canonical(std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a
                                                                         : b);
}
template <typename T>
T Larger(T a, T b) {
  return Canonical(std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a
                                                                         : b);
}

template <typename T>
bool DecodeTyped(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const int rounding = opcode.TakeOneOf({"rn", "rm", "rp", "rz"});
  const bool flushes = opcode.Take("ftz");
  opcode.TakeOneOf({"approx", "full"});
  const auto is = [&](const char* name, auto function) {
    if (opcode.name() != name) return false;
    SetFloatMode(EmitLanewise(decoder, terms, function), rounding, flushes);
    return true;
  };
  if (opcode.Take("NaN")) {
    return is("min",
              [](T a, T b) {
                return std::isnan(a) || std::isnan(b) ? Canonical(a + b)
                                                      : Smaller(a, b);
              }) ||
           is("max", [](T a, T b) {
             return std::isnan(a) || std::isnan(b) ? Canonical(a + b)
                                                   : Larger(a, b);
           });
  }
  return is("add", [](T a, T b) { return Canonical(a + b); }) ||
         is("sub", [](T a, T b) { return Canonical(a - b); }) ||
         is("mul", [](T a, T b) { return Canonical(a * b); }) ||
         is("div", [](T a, T b) { return Canonical(a / b); }) ||
         is("fma",
            [](T a, T b, T c) { return Canonical(std::fma(a, b, c)); }) ||
         is("neg", [](T a) { return -a; }) ||
         is("abs", [](T a) { return std::abs(a); }) ||
         is("min", [](T a, T b) { return Smaller(a, b); }) ||
         is("max", [](T a, T b) { return Larger(a, b); }) ||
         is("copysign", [](T sign, T a) { return std::copysign(a, sign); }) ||
         is("rcp", [](T a) { return Canonical(1 / a); }) ||
         is("sqrt", [](T a) { return Canonical(std::sqrt(a)); }) ||
         is("rsqrt", [](T a) -> T { return 1 / std::sqrt(double{a}); }) ||
         is("ex2", [](T a) { return Canonical(std::exp2(a)); }) ||
         is("lg2", [](T a) { return Canonical(std::log2(a)); });
}

}  // namespace

bool DecodeFloat(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  return WithFloatType(opcode.TakeType(), [&]<typename T>(T /*zero*/) {
    return DecodeTyped<T>(opcode, terms, decoder);
  });
}

}  // namespace ingot::emulator
