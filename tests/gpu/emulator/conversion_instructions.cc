// cvt.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tests/gpu/emulator/host_floats.h"
#include "tests/gpu/emulator/lanewise.h"

namespace ingot::emulator {
namespace {

bool IsInteger(const std::string& type) {
  return type.starts_with('s') || type.starts_with('u');
}

// Registers may be wider than either type.
void ConvertInteger(const Instruction& instruction, Warp& warp, Mask lanes) {
  const auto extend = [](uint64_t value, int bytes, bool is_signed) {
    const int spare = 64 - 8 * bytes;
    value <<= spare;
    return is_signed ? static_cast<int64_t>(value) >> spare : value >> spare;
  };
  const auto [to_bytes, to_signed, from_bytes, from_signed] =
      instruction.details;
  ForEachLane(lanes, [&](int lane) {
    const uint64_t value = extend(warp.Read(instruction.operands[1], lane),
                                  from_bytes, from_signed != 0);
    warp.Write(instruction.operands[0], lane,
               extend(value, to_bytes, to_signed != 0));
  });
}

// Saturates. A NaN gives 0 from f32 to 32 bits or fewer, else the top bit.
template <typename To, typename From>
To ToInteger(From x) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(x)) {
    return sizeof(From) == 8 || sizeof(To) == 8
               ? static_cast<To>(uint64_t{1} << (8 * sizeof(To) - 1))
               : 0;
  }
  x = std::nearbyint(x);
  if (x <= static_cast<From>(Limits::min())) return Limits::min();
  return x >= static_cast<From>(Limits::max()) ? Limits::max()
                                               : static_cast<To>(x);
}

uint16_t ToBfloat(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::isnan(x) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

uint16_t ToHalf(float x) { return std::isnan(x) ? 0x7FFF : host::ToHalf(x); }

bool DecodePair(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  if (opcode.Take("f16x2")) {
    EmitLanewise(decoder, terms, [](float high, float low) {
      return uint32_t{ToHalf(high)} << 16 | ToHalf(low);
    });
  } else if (opcode.Take("bf16x2")) {
    EmitLanewise(decoder, terms, [](float high, float low) {
      return uint32_t{ToBfloat(high)} << 16 | ToBfloat(low);
    });
  } else {
    return false;
  }
  return opcode.Take("rn") && opcode.Take("f32");
}

bool DecodeSmallFloat(Opcode& opcode, const std::string& types,
                      const Terms& terms, Decoder& decoder) {
  if (types == "f32.f16") {
    EmitLanewise(decoder, terms, [](uint16_t x) { return host::FromHalf(x); });
  } else if (types == "f16.f32" && opcode.Take("rn")) {
    EmitLanewise(decoder, terms, [](float x) { return ToHalf(x); });
  } else if (types == "bf16.f32" && opcode.Take("rn")) {
    EmitLanewise(decoder, terms, [](float x) { return ToBfloat(x); });
  } else if (types == "tf32.f32" && opcode.Take("rna")) {
    EmitLanewise(decoder, terms, [](float x) -> uint32_t {
      return std::isnan(x) ? 0x7FFFE000
                           : (std::bit_cast<uint32_t>(x) + 0x1000) & 0xFFFFE000;
    });
  } else {
    return false;
  }
  return true;
}

template <typename From>
bool DecodeFromFloat(Opcode& opcode, const std::string& to, const Terms& terms,
                     Decoder& decoder) {
  const bool flushes = opcode.Take("ftz");
  const int whole = opcode.TakeOneOf({"rni", "rmi", "rpi", "rzi"});
  const int rounding = opcode.TakeOneOf({"rn", "rm", "rp", "rz"});
  const auto emit = [&](auto function) {
    SetFloatMode(EmitLanewise(decoder, terms, function),
                 std::max(whole, rounding), flushes);
    return true;
  };
  if (IsInteger(to)) {
    return whole >= 0 && WithIntegerType(to, [&]<typename To>(To /*zero*/) {
             return emit([](From x) { return ToInteger<To>(x); });
           });
  }
  return WithFloatType(to, [&]<typename To>(To /*zero*/) {
    if (whole >= 0) return emit([](From x) -> To { return std::nearbyint(x); });
    if (opcode.Take("sat")) {
      return emit([](From x) -> To { return x > 0 ? (x < 1 ? x : 1) : 0; });
    }
    return emit([](From x) { return static_cast<To>(x); });
  });
}

}  // namespace

bool DecodeConversion(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  if (opcode.name() != "cvt") return false;
  if (terms.size() == 3) return DecodePair(opcode, terms, decoder);
  const std::string to = opcode.TakeType();
  const std::string from = opcode.TakeType();
  if (IsInteger(to) && IsInteger(from)) {
    decoder
        .Emit(ConvertInteger, {decoder.Bind(terms.at(0), true),
                               decoder.Bind(terms.at(1), true)})
        .details = {static_cast<uint8_t>(TypeBytes(to)), to[0] == 's',
                    static_cast<uint8_t>(TypeBytes(from)), from[0] == 's'};
    return true;
  }
  if (DecodeSmallFloat(opcode, to + "." + from, terms, decoder)) return true;
  if (!IsInteger(from)) {
    return WithFloatType(from, [&]<typename From>(From /*zero*/) {
      return DecodeFromFloat<From>(opcode, to, terms, decoder);
    });
  }
  return opcode.Take("rn") && WithFloatType(to, [&]<typename To>(To /*zero*/) {
           return WithIntegerType(from, [&]<typename From>(From /*zero*/) {
             EmitLanewise(decoder, terms,
                          [](From x) { return static_cast<To>(x); });
             return true;
           });
         });
}

}  // namespace ingot::emulator
