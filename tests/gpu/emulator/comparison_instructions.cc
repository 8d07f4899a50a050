// setp and selp.

#include <cmath>
#include <type_traits>

#include "tests/gpu/emulator/lanewise.h"

namespace ingot::emulator {
namespace {

template <typename T>
bool DecodeSetp(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const auto is = [&](const char* modifier, auto function) {
    if (!opcode.Take(modifier)) return false;
    EmitLanewise(decoder, terms, function);
    return true;
  };
  if constexpr (std::is_floating_point_v<T>) {
    if (is("equ", [](T a, T b) { return !(a < b || a > b); }) ||
        is("neu", [](T a, T b) { return a != b; }) ||
        is("ltu", [](T a, T b) { return !(a >= b); }) ||
        is("leu", [](T a, T b) { return !(a > b); }) ||
        is("gtu", [](T a, T b) { return !(a <= b); }) ||
        is("geu", [](T a, T b) { return !(a < b); }) ||
        is("num", [](T a, T b) { return !std::isunordered(a, b); }) ||
        is("nan", [](T a, T b) { return std::isnan(a) || std::isnan(b); })) {
      return true;
    }
  }
  return is("eq", [](T a, T b) { return a == b; }) ||
         is("ne", [](T a, T b) { return a < b || a > b; }) ||
         is("lt", [](T a, T b) { return a < b; }) ||
         is("le", [](T a, T b) { return a <= b; }) ||
         is("gt", [](T a, T b) { return a > b; }) ||
         is("ge", [](T a, T b) { return a >= b; });
}

template <typename T>
bool DecodeSelp(const Terms& terms, Decoder& decoder) {
  EmitLanewise(decoder, terms,
               [](T a, T b, bool first) { return first ? a : b; });
  return true;
}

}  // namespace

bool DecodeComparison(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const std::string type = opcode.TakeType();
  if (opcode.name() == "selp") {
    return TypeBytes(type) == 8 ? DecodeSelp<uint64_t>(terms, decoder)
                                : DecodeSelp<uint32_t>(terms, decoder);
  }
  const auto setp = [&]<typename T>(T /*zero*/) {
    return DecodeSetp<T>(opcode, terms, decoder);
  };
  return opcode.name() == "setp" &&
         (WithFloatType(type, setp) || WithIntegerType(type, setp));
}

}  // namespace ingot::emulator
