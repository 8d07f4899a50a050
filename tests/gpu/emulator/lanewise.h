// Makes an instruction of a function of one lane's operands.

#ifndef TESTS_GPU_EMULATOR_LANEWISE_H_
#define TESTS_GPU_EMULATOR_LANEWISE_H_

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tests/gpu/emulator/decoder.h"
#include "tests/gpu/emulator/fault.h"

namespace ingot::emulator {
namespace internal {

// What a register's lane holds for a T.
template <typename T>
using Lane = std::conditional_t<(sizeof(T) < 4), uint32_t, T>;

// Computes every lane, so that it vectorises: no operand may trap.
template <typename F, typename R, typename... A, size_t... kIndex>
void Run(const Instruction& instruction, Warp& warp, Mask lanes,
         std::index_sequence<kIndex...> /*unused*/) {
  const std::byte* const in[] = {
      warp.Lanes(instruction.operands[kIndex + 1])...};
  Lane<R> results[kLanes];
  for (int i = 0; i < kLanes; ++i) {
    results[i] = static_cast<Lane<R>>(F()(
        static_cast<A>(reinterpret_cast<const Lane<A>*>(in[kIndex])[i])...));
  }
  auto* out = reinterpret_cast<Lane<R>*>(warp.Lanes(instruction.operands[0]));
  if (lanes == kAllLanes) {
    __builtin_memcpy(out, results, sizeof(results));
  } else {
    ForEachLane(lanes, [&](int lane) { out[lane] = results[lane]; });
  }
}

Instruction& Emit(Decoder& decoder, const Terms& terms, Handler run,
                  std::initializer_list<bool> wide);

template <typename F, typename R, typename... A>
Instruction& Emit(Decoder& decoder, const Terms& terms,
                  R (F::* /*unused*/)(A...) const) {
  return Emit(decoder, terms,
              [](const Instruction& instruction, Warp& warp, Mask lanes) {
                Run<F, R, A...>(instruction, warp, lanes,
                                std::index_sequence_for<A...>());
              },
              {sizeof(R) == 8, (sizeof(A) == 8)...});
}

}  // namespace internal

// `F` is a lambda without captures, whose signature gives the operands' types.
template <typename F>
Instruction& EmitLanewise(Decoder& decoder, const Terms& terms, F /*unused*/) {
  return internal::Emit(decoder, terms, &F::operator());
}

// Calls `visit` with a zero of the integer type; false if it is none.
template <typename Visit>
bool WithIntegerType(std::string_view type, Visit visit) {
  if (type == "s16") return visit(int16_t{});
  if (type == "s32") return visit(int32_t{});
  if (type == "s64") return visit(int64_t{});
  if (type == "u16" || type == "b16") return visit(uint16_t{});
  if (type == "u32" || type == "b32") return visit(uint32_t{});
  if (type == "u64" || type == "b64") return visit(uint64_t{});
  return false;
}

template <typename Visit>
bool WithFloatType(std::string_view type, Visit visit) {
  if (type == "f32") return visit(float{});
  return type == "f64" && visit(double{});
}

// Makes the instruction round as `rounding` says (rn, rm, rp, rz from 0; -1 is
// rn too), and treat subnormal numbers as zero if `flushes`.
void SetFloatMode(Instruction& instruction, int rounding, bool flushes);

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_LANEWISE_H_
