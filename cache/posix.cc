#include "cache/posix.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "cache/error.h"

namespace ingot::cache {
namespace {

constexpr size_t kMaxTextBytes = 1 << 20;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) ThrowErrno("cannot make a pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }
  Descriptor reader;
  Descriptor writer;
};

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

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

// Cut short, and without the characters that would control a terminal.
std::string LastLine(const Descriptor& file) {
  std::string tail(4096, '\0');
  const off_t start = lseek(file.get(), 0, SEEK_END) - std::ssize(tail);
  tail.resize(std::max<ssize_t>(
      pread(file.get(), tail.data(), tail.size(), std::max<off_t>(start, 0)),
      0));
  const auto lines = MeaningfulLines(tail);
  std::string line(lines.empty() ? "" : lines.back().substr(0, 1000));
  std::erase_if(line, [](unsigned char letter) { return letter < ' '; });
  return line;
}

pid_t Spawn(const Command& command, int input, int output, int errors) {
  const std::vector<char*> arguments = Pointers(command.arguments);
  const std::vector<char*> variables = Pointers(command.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, arguments[0], &actions, &attributes,
                                   arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    errno = failure;
    ThrowErrno("cannot run " + command.arguments[0]);
  }
  return child;
}

// Returns whether the child succeeded; kills its group at `deadline`.
bool Reap(pid_t child, Clock::time_point deadline) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) kill(-child, SIGKILL);
    poll(nullptr, 0, 1);
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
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

ProcessResult RunProcess(const Command& command, Clock::time_point deadline) {
  const std::string& name = command.arguments[0];
  const std::string& input = command.input;
  Pipe in;
  Pipe out;
  // Written first, so that a child that reads nothing raises no SIGPIPE.
  fcntl(in.writer.get(), F_SETFL, O_NONBLOCK);
  if (write(in.writer.get(), input.data(), input.size()) != std::ssize(input)) {
    throw Error("the input for " + name + " is too long");
  }
  in.writer = Descriptor();
  const Descriptor errors(memfd_create("stderr", MFD_CLOEXEC));
  if (!errors) ThrowErrno("cannot run " + name);
  const pid_t child =
      Spawn(command, in.reader.get(), out.writer.get(), errors.get());
  out.writer = Descriptor();

  ProcessResult result;
  try {
    result.output = ReadToEnd(out.reader.get(), name, deadline);
  } catch (const Error& error) {
    Reap(child, Clock::now());
    const std::string complaint = LastLine(errors);
    throw Error(error.what() + (complaint.empty() ? "" : ": " + complaint));
  }
  result.succeeded = Reap(child, deadline);
  result.complaint = LastLine(errors);
  return result;
}

}  // namespace ingot::cache
