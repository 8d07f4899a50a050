// Turns exceptions into the messages that users read.

#ifndef TOOLS_CLI_REPORT_ERRORS_H_
#define TOOLS_CLI_REPORT_ERRORS_H_

#include <exception>
#include <functional>
#include <new>
#include <optional>
#include <string>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::cli {

// Runs `action`, and returns what went wrong. `label` is a Bazel target's, or
// empty; `action` may still set it.
inline std::optional<std::string> FailureOf(
    const std::string& label, const std::function<void()>& action) {
  std::string cause;
  try {
    action();
    return std::nullopt;
  } catch (const UserError& error) {
    cause = error.what();
  } catch (const std::bad_alloc&) {
    cause = "out of memory";
  } catch (const std::exception& error) {
    cause = Cat("a bug in Ingot, please report it: ", error.what());
  }
  return Cat(label.empty() ? "ingot" : label, ": error: ", cause, "\n");
}

}  // namespace ingot::cli

#endif  // TOOLS_CLI_REPORT_ERRORS_H_
