// Turns the runtime's errors into the compiler's.

#ifndef COMPILER_PACK_OR_THROW_H_
#define COMPILER_PACK_OR_THROW_H_

#include <utility>

#include "compiler/base/error.h"
#include "runtime/status.h"

namespace ingot::pack {

inline void OrThrow(const Status& status) {
  if (!status.ok()) throw UserError(status.message());
}

template <typename T>
T OrThrow(Result<T> result) {
  OrThrow(result.status());
  return std::move(result).value();
}

}  // namespace ingot::pack

#endif  // COMPILER_PACK_OR_THROW_H_
