// The two ways that compilation fails.

#ifndef COMPILER_BASE_ERROR_H_
#define COMPILER_BASE_ERROR_H_

#include <stdexcept>

namespace ingot {

// A mistake of the user's or of their machine. The message names the remedy.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A broken invariant: a bug in Ingot.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace ingot

#endif  // COMPILER_BASE_ERROR_H_
