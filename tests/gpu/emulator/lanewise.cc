#include "tests/gpu/emulator/lanewise.h"

#include <xmmintrin.h>

#include <algorithm>

namespace ingot::emulator {

Instruction& internal::Emit(Decoder& decoder, const Terms& terms, Handler run,
                            std::initializer_list<bool> wide) {
  if (terms.size() != wide.size()) BadPtx("the wrong number of operands");
  std::vector<Operand> operands;
  for (const bool is_wide : wide) {
    operands.push_back(decoder.BindExactly(terms[operands.size()], is_wide));
  }
  return decoder.Emit(run, std::move(operands));
}

// The host's control register has the same modes.
void SetFloatMode(Instruction& instruction, int rounding, bool flushes) {
  constexpr int kRoundingShift = 13;
  constexpr uint64_t kFlushInputsAndResults = 0x8040;
  instruction.number = std::max(rounding, 0) << kRoundingShift |
                       (flushes ? kFlushInputsAndResults : 0);
  if (instruction.number == 0) return;
  instruction.inner = instruction.run;
  instruction.run = [](const Instruction& self, Warp& warp, Mask lanes) {
    const unsigned before = _mm_getcsr();
    _mm_setcsr(before | self.number);
    self.inner(self, warp, lanes);
    _mm_setcsr(before);
  };
}

}  // namespace ingot::emulator
