#include "runtime/status.h"

#include <cstdio>
#include <string>

namespace ingot {

Status Status::WithContext(const std::string& context) const {
  if (ok()) return {};
  return {code_, context + ": " + message_};
}

void internal::ThrowError(const Status& status) {
#ifdef __cpp_exceptions
  throw Error(status);
#else
  // What an uncaught exception would have done.
  std::fprintf(stderr, "ingot: unchecked error: %s\n",
               status.message().c_str());
  std::terminate();
#endif
}

}  // namespace ingot
