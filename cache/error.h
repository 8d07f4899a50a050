// The exceptions of the cache. A miss is never one.
#ifndef INGOT_CACHE_ERROR_H_
#define INGOT_CACHE_ERROR_H_

#include <stdexcept>

namespace ingot::cache {

// A failure whose message is fit to show to the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Stored or received bytes are not what their format allows.
class Damaged : public Error {
 public:
  using Error::Error;
};

// The same request may succeed when others have finished.
class Overloaded : public Error {
 public:
  using Error::Error;
};

// The other end of a socket went away.
class Disconnected : public Error {
 public:
  using Error::Error;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_ERROR_H_
