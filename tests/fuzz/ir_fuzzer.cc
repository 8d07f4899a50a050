// Any text is refused with a UserError, or is a module that can be verified. A
// valid one prints as text that parses to the same module.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "compiler/base/error.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/verifier.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace ir = ingot::ir;
  std::string text;
  try {
    const ir::Module module =
        ir::ParseModule({reinterpret_cast<const char*>(data), size});
    if (ir::FindViolation(module)) return 0;
    text = ir::ToString(module);
  } catch (const ingot::UserError&) {
    return 0;
  }
  const std::string again = ir::ToString(ir::ParseModule(text));
  if (again != text) {
    std::fprintf(stderr, "%s\nbecame\n%s", text.c_str(), again.c_str());
    std::abort();
  }
  return 0;
}
