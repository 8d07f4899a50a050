#ifndef COMPILER_CPU_FLATTEN_OBJECT_H_
#define COMPILER_CPU_FLATTEN_OBJECT_H_

#include <string>
#include <string_view>

namespace ingot::cpu {

// Links an x86-64 ELF object into position-independent bytes that begin with
// `ingot_kernel`. The object may have no writable data, and may import only
// memcpy and memset, which are appended to it.
std::string FlattenObject(std::string_view object);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_FLATTEN_OBJECT_H_
