#include "tests/gpu/emulator/lanewise.h"

#include <algorithm>

#include "tests/gpu/emulator/host_floats.h"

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
  instruction.number =
      host::kRounding[std::max(rounding, 0)] | (flushes ? host::kFlush : 0);
  if (instruction.number == 0) return;
  instruction.inner = instruction.run;
  instruction.run = [](const Instruction& self, Warp& warp, Mask lanes) {
    const uint64_t before = host::Mode();
    host::SetMode(before | self.number);
    self.inner(self, warp, lanes);
    host::SetMode(before);
  };
}

}  // namespace ingot::emulator
