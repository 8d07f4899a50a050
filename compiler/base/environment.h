// The pinned environments that the wrappers and the rules install.

#ifndef COMPILER_BASE_ENVIRONMENT_H_
#define COMPILER_BASE_ENVIRONMENT_H_

#include <string>

namespace ingot {

struct Environment {
  std::string root;
  // The lock's digest. Unlike the installed bytes, it is equal for all users.
  std::string identity;
};

// `variable` holds the path of the marker file at the environment's root.
Environment FindEnvironment(const char* variable);

// The value of a variable that the wrappers and the rules set.
std::string RequiredVariable(const char* variable);

}  // namespace ingot

#endif  // COMPILER_BASE_ENVIRONMENT_H_
