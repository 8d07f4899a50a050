#include "runtime/status.h"

#include <cstdio>
#include <string>

namespace ingot {

struct Status::Failure {
  StatusCode code;
  std::string message;
};

void Status::Delete::operator()(const Failure* failure) const {
  delete failure;
}

Status::Status(StatusCode code, std::string message) {
  if (code == StatusCode::kOk) return;
  failure_.reset(new Failure{code, std::move(message)});
}

Status::Status(const Status& other)
    : failure_(other.ok() ? nullptr : new Failure(*other.failure_)) {}

StatusCode Status::code() const {
  return ok() ? StatusCode::kOk : failure_->code;
}

const std::string& Status::message() const {
  static const std::string kNone;
  return ok() ? kNone : failure_->message;
}

Status Status::WithContext(const std::string& context) const {
  if (ok()) return {};
  return {code(), context + ": " + message()};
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
