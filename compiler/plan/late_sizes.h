// The instructions that give late symbols their values.

#ifndef COMPILER_PLAN_LATE_SIZES_H_
#define COMPILER_PLAN_LATE_SIZES_H_

#include <map>
#include <string>

#include "compiler/lower/steps.h"
#include "compiler/plan/assembler.h"

namespace ingot::plan {

// Each variable has one register, which every branch and iteration writes. The
// assembler must then have forgotten what it computed from that, as it has
// after a loop's body.
class LateSizes {
 public:
  explicit LateSizes(Assembler& assembler) : assembler_(assembler) {}

  void Set(const lower::SetSizes& set);
  void Load(const lower::LoadSize& load, Register address);

 private:
  Register RegisterOf(const ir::Size& variable);

  Assembler& assembler_;
  std::map<ir::Size, Register> registers_;
};

// Other sizes were simplified on the strength of the symbol's range. In the
// message, the size follows `subject`.
void CheckRange(const ir::Size& symbol, Register size,
                const std::string& subject, Assembler& assembler);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_LATE_SIZES_H_
