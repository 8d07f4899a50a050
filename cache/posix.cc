#include "cache/posix.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "cache/error.h"

namespace ingot::cache {
namespace {

constexpr size_t kMaxTextBytes = 1 << 20;

// Returns whether `descriptor` has input, or its end, before `deadline`.
bool WaitForInput(int descriptor, Clock::time_point deadline) {
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
    const int ready =
        poll(&request, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) ThrowErrno("cannot wait for input");
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Descriptor::Path() const {
  return "/proc/self/fd/" + std::to_string(number_);
}

std::vector<int> ListDescriptors() {
  DIR* const listing = opendir("/proc/self/fd");
  if (listing == nullptr) ThrowErrno("cannot list /proc/self/fd");
  std::vector<int> numbers;
  while (const dirent* entry = readdir(listing)) {
    const int number =
        static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (entry->d_name[0] != '.' && number != dirfd(listing))
      numbers.push_back(number);
  }
  closedir(listing);
  return numbers;
}

void ThrowErrno(const std::string& what) {
  throw Error(what + ": " + std::generic_category().message(errno));
}

std::string GetEnvironment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> ListEnvironment() {
  std::vector<std::string> variables;
  for (char** at = environ; at != nullptr && *at != nullptr; ++at) {
    variables.emplace_back(*at);
  }
  return variables;
}

std::string ReadToEnd(int descriptor, const std::string& name,
                      Clock::time_point deadline) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= kMaxTextBytes) {
    if (!WaitForInput(descriptor, deadline)) throw Error(name + " timed out");
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) {
      text.append(buffer.data(), count);
    } else if (errno != EINTR) {
      ThrowErrno("cannot read " + name);
    }
  }
  throw Error(name + " gave more than 1 MiB of text");
}

std::string ReadSmallFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) ThrowErrno("cannot read " + path);
  return ReadToEnd(file.get(), path, Clock::now() + std::chrono::seconds(10));
}

std::vector<std::string_view> MeaningfulLines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kBlanks = " \t\r";
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const size_t first = line.find_first_not_of(kBlanks);
    if (first == std::string_view::npos || line[first] == '#') continue;
    lines.push_back(
        line.substr(first, line.find_last_not_of(kBlanks) + 1 - first));
  }
  return lines;
}

}  // namespace ingot::cache
