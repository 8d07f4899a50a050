// Integer arithmetic and bit operations.

#include <algorithm>
#include <bit>
#include <type_traits>

#include "tests/gpu/emulator/lanewise.h"

namespace ingot::emulator {
namespace {

using U32 = uint32_t;
using U64 = uint64_t;

template <typename T>
using Twice = std::conditional_t<
    sizeof(T) == 8,
    std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
    std::conditional_t<sizeof(T) == 4,
                       std::conditional_t<std::is_signed_v<T>, int64_t, U64>,
                       std::conditional_t<std::is_signed_v<T>, int32_t, U32>>>;

template <typename T>
constexpr U32 kBits = 8 * sizeof(T);

template <typename T>
T HighProduct(T a, T b) {
  return static_cast<T>(Twice<T>{a} * b >> kBits<T>);
}

template <typename T>
T ExtractField(T a, U32 position, U32 length) {
  using U = std::make_unsigned_t<T>;
  position &= 0xFF;
  length &= 0xFF;
  if (length == 0) return 0;
  const U32 end = std::min(position + length, kBits<T>);
  if (position >= end) return a < 0 ? -1 : 0;
  return static_cast<T>(static_cast<U>(a) << (kBits<T> - end)) >>
         (kBits<T> - end + position);
}

template <typename T>
T InsertField(T field, T base, U32 position, U32 length) {
  position &= 0xFF;
  length &= 0xFF;
  if (position >= kBits<T>) return base;
  const U64 mask = (length >= 64 ? ~U64{0} : (U64{1} << length) - 1)
                   << position;
  return static_cast<T>((base & ~mask) | (U64(field) << position & mask));
}

U32 PermuteBytes(U32 a, U32 b, U32 selectors) {
  const U64 bytes = U64{b} << 32 | a;
  U32 result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    U32 byte = bytes >> 8 * (selectors & 7) & 0xFF;
    if ((selectors & 8) != 0) byte = byte >= 0x80 ? 0xFF : 0;
    result |= byte << 8 * i;
  }
  return result;
}

// Additions that read or write the carry flag, which is the last operand.
enum CarryDetail : uint8_t { kOperation, kReadsCarry, kWritesCarry };
enum CarryOperation : uint8_t { kAdd, kSubtract, kAddLow, kAddHigh };

template <typename T>
void RunWithCarry(const Instruction& instruction, Warp& warp, Mask lanes) {
  using U = std::make_unsigned_t<T>;
  const std::vector<Operand>& operands = instruction.operands;
  const int operation = instruction.details[kOperation];
  ForEachLane(lanes, [&](int lane) {
    const auto read = [&](int i) -> U { return warp.Read(operands[i], lane); };
    U a = read(1);
    U b = read(2);
    if (operation >= kAddLow) {
      a = operation == kAddLow ? a * b : HighProduct<T>(a, b);
      b = read(3);
    }
    const U carry = instruction.details[kReadsCarry] != 0
                        ? warp.Read(operands.back(), lane)
                        : 0;
    const Twice<U> total = operation == kSubtract ? Twice<U>{a} - b - carry
                                                  : Twice<U>{a} + b + carry;
    warp.Write(operands[0], lane, static_cast<U>(total));
    if (instruction.details[kWritesCarry] != 0) {
      warp.Write(operands.back(), lane, total >> kBits<T> != 0 ? 1 : 0);
    }
  });
}

template <typename T>
bool DecodeCarry(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const std::string& name = opcode.name();
  const bool reads = name == "addc" || name == "subc" || name == "madc";
  const bool writes = opcode.Take("cc");
  if (!reads && !writes) return false;
  uint8_t operation = name.starts_with("sub") ? kSubtract : kAdd;
  if (name.starts_with("mad")) {
    operation = opcode.TakeOneOf({"lo", "hi"}) == 0 ? kAddLow : kAddHigh;
  }
  std::vector<Operand> operands;
  for (const Term& term : terms) {
    operands.push_back(decoder.BindExactly(term, sizeof(T) == 8));
  }
  operands.push_back(decoder.Bind({.name = "%carry"}, false));
  decoder.Emit(RunWithCarry<T>, operands).details = {operation, reads, writes};
  return true;
}

template <typename T>
bool DecodeTyped(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  using U = std::make_unsigned_t<T>;
  using W = Twice<T>;
  const std::string& name = opcode.name();
  const auto is = [&](const char* wanted, const char* modifier, auto function) {
    if (name != wanted || (*modifier != 0 && !opcode.Take(modifier))) {
      return false;
    }
    EmitLanewise(decoder, terms, function);
    return true;
  };
  if constexpr (sizeof(T) >= 4) {
    if (DecodeCarry<T>(opcode, terms, decoder) ||
        is("bfe", "",
           [](T a, U32 at, U32 n) { return ExtractField(a, at, n); }))
      return true;
  }
  if constexpr (sizeof(T) <= 4) {
    if (is("mul", "wide", [](T a, T b) -> W { return W{a} * b; }) ||
        is("mad", "wide", [](T a, T b, W c) -> W { return W{a} * b + c; }))
      return true;
  }
  // The build wraps signed overflow. A division by zero is unspecified in PTX.
  return is("mul", "hi", [](T a, T b) { return HighProduct(a, b); }) ||
         is("div", "",
            [](T a, T b) -> T { return b == 0 ? -1 : W{a} / W{b}; }) ||
         is("rem", "",
            [](T a, T b) -> T { return b == 0 ? -1 : W{a} % W{b}; }) ||
         is("abs", "", [](T a) -> T { return a < 0 ? -a : a; }) ||
         is("min", "", [](T a, T b) { return a < b ? a : b; }) ||
         is("max", "", [](T a, T b) { return a > b ? a : b; }) ||
         is("shr", "", [](T a, U32 n) -> T {
           return n < kBits<U> ? a >> n : (a < 0 ? -1 : 0);
         });
}

// Those that do the same for signed and unsigned operands.
template <typename T>
bool DecodeSignless(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const auto is = [&](const char* wanted, const char* modifier, auto function) {
    if (opcode.name() != wanted || (*modifier != 0 && !opcode.Take(modifier))) {
      return false;
    }
    EmitLanewise(decoder, terms, function);
    return true;
  };
  return is("add", "", [](T a, T b) -> T { return a + b; }) ||
         is("sub", "", [](T a, T b) -> T { return a - b; }) ||
         is("neg", "", [](T a) -> T { return -a; }) ||
         is("mul", "lo", [](T a, T b) -> T { return a * b; }) ||
         is("mad", "lo", [](T a, T b, T c) -> T { return a * b + c; }) ||
         is("and", "", [](T a, T b) -> T { return a & b; }) ||
         is("or", "", [](T a, T b) -> T { return a | b; }) ||
         is("xor", "", [](T a, T b) -> T { return a ^ b; }) ||
         is("not", "", [](T a) -> T { return ~a; }) ||
         is("shl", "",
            [](T a, U32 n) -> T { return n < kBits<T> ? a << n : 0; }) ||
         is("clz", "", [](T a) -> U32 { return std::countl_zero(a); }) ||
         is("popc", "", [](T a) -> U32 { return std::popcount(a); }) ||
         is("bfi", "", [](T field, T base, U32 at, U32 n) {
           return InsertField(field, base, at, n);
         });
}

bool DecodeWord(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  if (opcode.name() == "prmt") {
    EmitLanewise(decoder, terms,
                 [](U32 a, U32 b, U32 c) { return PermuteBytes(a, b, c); });
  } else if (opcode.name() != "shf" || !opcode.Take("wrap")) {
    return false;
  } else if (opcode.TakeOneOf({"l", "r"}) == 0) {
    EmitLanewise(decoder, terms, [](U32 low, U32 high, U32 n) -> U32 {
      return (U64{high} << 32 | low) << (n & 31) >> 32;
    });
  } else {
    EmitLanewise(decoder, terms, [](U32 low, U32 high, U32 n) -> U32 {
      return (U64{high} << 32 | low) >> (n & 31);
    });
  }
  return true;
}

}  // namespace

bool DecodeInteger(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const std::string type = opcode.TakeType();
  if (type == "pred") {
    if (opcode.name() != "not") {
      return DecodeSignless<U32>(opcode, terms, decoder);
    }
    EmitLanewise(decoder, terms, [](bool a) { return !a; });
    return true;
  }
  if (type == "b32" && DecodeWord(opcode, terms, decoder)) return true;
  if (opcode.name() == "dp4a") {
    EmitLanewise(decoder, terms, [](U32 a, U32 b, int32_t c) {
      for (int at = 0; at < 32; at += 8)
        c += static_cast<int8_t>(a >> at) * static_cast<int8_t>(b >> at);
      return c;
    });
    return type == "s32" && opcode.Take("s32");
  }
  if (opcode.name() == "dp2a") {
    if (type != "u32" || !opcode.Take("u32") || !opcode.Take("lo"))
      return false;
    EmitLanewise(decoder, terms, [](U32 a, U32 b, U32 c) -> U32 {
      return c + (a & 0xFFFF) * (b & 0xFF) + (a >> 16) * (b >> 8 & 0xFF);
    });
    return true;
  }
  return WithIntegerType(type, [&]<typename T>(T /*zero*/) {
    return DecodeTyped<T>(opcode, terms, decoder) ||
           DecodeSignless<std::make_unsigned_t<T>>(opcode, terms, decoder);
  });
}

}  // namespace ingot::emulator
