// The compile action's output: an .ingot file that still lacks its weights.

#ifndef COMPILER_PACK_CODE_FILE_H_
#define COMPILER_PACK_CODE_FILE_H_

#include <string>

#include "runtime/format/description.h"

namespace ingot::pack {

// Throws InternalError for a description that the runtime would refuse.
std::string SerializeCode(const format::Description& description);

}  // namespace ingot::pack

#endif  // COMPILER_PACK_CODE_FILE_H_
