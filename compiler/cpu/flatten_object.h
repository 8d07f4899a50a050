#ifndef COMPILER_CPU_FLATTEN_OBJECT_H_
#define COMPILER_CPU_FLATTEN_OBJECT_H_

#include <string>
#include <string_view>

namespace ingot::cpu {

// Links an ELF object for x86-64 or Arm into position-independent bytes that
// begin with `ingot_kernel`. It may have no writable data and import nothing.
// Starting lld for this would add 29% to the time that kernels take to build.
std::string FlattenObject(std::string_view object);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_FLATTEN_OBJECT_H_
