#include "tools/cli/worker.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

namespace ingot::cli {
namespace {

// Collects what the process writes to standard error while it lives.
class CapturedErrors {
 public:
  CapturedErrors()
      : file_(memfd_create("errors", MFD_CLOEXEC)),
        original_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
    dup2(file_, STDERR_FILENO);
  }
  ~CapturedErrors() {
    dup2(original_, STDERR_FILENO);
    close(original_);
    close(file_);
  }
  CapturedErrors(const CapturedErrors&) = delete;
  CapturedErrors& operator=(const CapturedErrors&) = delete;

  std::string Text() const {
    constexpr size_t kMostBytes = 65536;
    std::string text(kMostBytes, '\0');
    text.resize(
        std::max<ssize_t>(pread(file_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int file_;
  int original_;
};

}  // namespace

void ServeAsWorker(const Arguments& startup, const Action& action) {
  while ((std::cin >> std::ws).peek() != EOF) {
    nlohmann::json request;
    std::cin >> request;
    Arguments arguments = startup;
    for (const auto& argument : request.at("arguments"))
      arguments.push_back(argument);
    // Bazel shows a response's output, but hides a worker's standard error.
    const CapturedErrors warnings;
    const std::optional<std::string> failure = action(arguments);
    const nlohmann::json response = {
        {"requestId", request.value("requestId", 0)},
        {"exitCode", failure ? 1 : 0},
        {"output", warnings.Text() + failure.value_or("")}};
    std::cout << response.dump(-1, ' ', false,
                               nlohmann::json::error_handler_t::replace)
              << '\n'
              << std::flush;
  }
}

}  // namespace ingot::cli
