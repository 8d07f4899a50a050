// How the runtime reports errors.

#ifndef INGOT_RUNTIME_STATUS_H_
#define INGOT_RUNTIME_STATUS_H_

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <utility>

#include "vocabulary.h"

namespace ingot {

// The C API has the same numbers: append, and never reorder.
enum class StatusCode : uint8_t {
  kOk,
  kGuard,            // The inputs are outside the program's guards.
  kCheck,            // A tensor's values are invalid, such as an index.
  kInvalidArgument,  // A bad view, option, name or weight.
  kIo,
  kCorrupt,
  kUnsupported,  // A newer format, or no code for this hardware.
  kOutOfMemory,
  kDevice,     // No CUDA driver or GPU, or a driver call failed.
  kCancelled,  // By Cancel, a deadline, a timeout or an interrupt check.
};

// One pointer, which is null for success, so that success costs nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  [[gnu::cold]] Status(StatusCode code, std::string message);
  Status(const Status& other);
  Status& operator=(const Status& other) { return *this = Status(other); }
  Status(Status&&) noexcept = default;
  Status& operator=(Status&&) noexcept = default;
  ~Status() = default;

  bool ok() const { return failure_ == nullptr; }
  StatusCode code() const;
  const std::string& message() const;

  // The same error, reading "<context>: <message>". Success stays as it is.
  Status WithContext(const std::string& context) const;

 private:
  struct Failure;
  struct Delete {
    void operator()(const Failure* failure) const;
  };

  std::unique_ptr<const Failure, Delete> failure_;
};

// Thrown only when a caller takes the value of a failed Result.
class Error : public std::exception {
 public:
  explicit Error(Status status) : status_(std::move(status)) {}

  const Status& status() const { return status_; }
  const char* what() const noexcept override {
    return status_.message().c_str();
  }

 private:
  Status status_;
};

namespace internal {
[[noreturn]] void ThrowError(const Status& status);
}  // namespace internal

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  // NOLINTBEGIN(google-explicit-constructor): functions return either.
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(Status error) : status_(std::move(error)) {}
  // NOLINTEND(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  // Each of these throws Error unless ok(). A temporary gives its value away,
  // so `for (float v : model.forward(x).value())` is safe.
  T& value() & {
    if (!value_.has_value()) internal::ThrowError(status_);
    return *value_;
  }
  const T& value() const& {
    if (!value_.has_value()) internal::ThrowError(status_);
    return *value_;
  }
  T value() && { return std::move(value()); }
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  Status status_;
  Optional<T> value_;
};

}  // namespace ingot

#define INGOT_RETURN_IF_ERROR(expression)        \
  do {                                           \
    ::ingot::Status ingot_status = (expression); \
    if (!ingot_status.ok()) return ingot_status; \
  } while (false)

#endif  // INGOT_RUNTIME_STATUS_H_
