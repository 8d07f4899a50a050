#include "cache/connection.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "cache/error.h"
#include "cache/process.h"

namespace ingot::cache {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr seconds kStartTimeout(30);
constexpr seconds kReplyTimeout(30);

// The tool has no RPATH, which would make its bytes differ between users.
// $INGOT_LIBS_ENV is the libraries' environment, or a link to a file in it.
std::string FindLibraries() {
  std::array<char, PATH_MAX> path{};
  if (realpath(GetEnvironment("INGOT_LIBS_ENV").c_str(), path.data()) ==
      nullptr) {
    return "";
  }
  const std::string found = path.data();
  if (access((found + "/lib").c_str(), F_OK) == 0) return found + "/lib";
  return found.substr(0, found.rfind('/')) + "/lib";
}

// The daemon closes its output when it listens, or writes why it cannot.
void StartDaemon(const Folder& folder, const std::string& tool,
                 Clock::time_point deadline) {
  Command command{
      .arguments = {tool, "daemon", "--detach", "--cache", folder.path()},
      .environment = ListEnvironment()};
  if (const std::string libraries = FindLibraries(); !libraries.empty()) {
    std::erase_if(command.environment, [](const std::string& variable) {
      return variable.starts_with("LD_LIBRARY_PATH=");
    });
    command.environment.push_back("LD_LIBRARY_PATH=" + libraries);
  }
  const ProcessResult result = RunProcess(command, deadline);
  if (result.succeeded) return;
  throw Error("the daemon did not start" +
              (result.complaint.empty() ? "" : ": " + result.complaint));
}

milliseconds TimeoutFor(const Request& request) {
  switch (request.operation) {
    case Operation::kCollect:
    case Operation::kVerify:
    case Operation::kClear:
    case Operation::kFlush:
    case Operation::kStop:
      return milliseconds(0);  // No bound: these grow with the store.
    case Operation::kClaimOrWait:
      return kReplyTimeout + kClaimPatience;
    case Operation::kAwaitUploads:
      return kReplyTimeout + milliseconds(request.remote.upload_wait_ms);
    default:
      return kReplyTimeout + milliseconds(request.remote.timeout_ms);
  }
}

}  // namespace

Connection Connection::Open(const std::string& directory,
                            const std::string& tool) {
  const Clock::time_point deadline = Clock::now() + kStartTimeout;
  do {
    // Anew, in case it has been deleted.
    const Folder folder(ChooseFolder(directory));
    // A Bazel sandbox shows the folder read-only.
    const bool can_start = !tool.empty() && folder.IsWritable();
    std::optional<Connection> connection = TryOpen(folder, can_start);
    if (connection && connection->daemon_.version == kProtocolVersion) {
      return std::move(*connection);
    }
    if (connection && !connection->daemon_.replace) {
      throw Error("another release of Ingot is using " + folder.path());
    }
    if (connection) {
      connection.reset();
      poll(nullptr, 0, 50);
    } else if (can_start) {
      StartDaemon(folder, tool, deadline);
    } else {
      throw Error("no daemon serves " + folder.path() +
                  (tool.empty() ? ", and INGOT_CACHE_TOOL is not set"
                                : ", which is read-only here"));
    }
  } while (Clock::now() < deadline);
  throw Error("cannot reach a daemon for " + directory);
}

std::optional<Connection> Connection::TryOpen(const Folder& folder,
                                              bool replace) {
  std::optional<Socket> socket = Socket::Connect(folder.SocketPath());
  if (!socket) return std::nullopt;
  try {
    socket->Send(Encode(Greeting{.replace = replace}));
    const Greeting daemon = DecodeGreeting(socket->Receive());
    return Connection(std::move(*socket), daemon);
  } catch (const Disconnected&) {
    return std::nullopt;  // It was on its way out.
  }
}

Reply Connection::Call(const Request& request) {
  socket_.SetTimeout(TimeoutFor(request));
  socket_.Send(Encode(request));
  return NextReply();
}

Reply Connection::NextReply() {
  Reply reply = DecodeReply(socket_.Receive());
  if (reply.outcome == Outcome::kFailed) throw Error(reply.message);
  return reply;
}

}  // namespace ingot::cache
