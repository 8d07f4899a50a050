#include "cache/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "cache/error.h"
#include "cache/session.h"

namespace ingot::cache {
namespace {

constexpr int kUpkeepIntervalMs = 500;
constexpr std::chrono::seconds kUploadGrace(10);

// Returns a descriptor that becomes readable on a request to stop.
Descriptor PrepareProcess() {
  // It is the starter's. curl, gRPC and OpenSSL would take proxies, authorities
  // and a file for TLS secrets from it, and apply them to every client.
  clearenv();
  umask(0077);
  rlimit files{};  // RocksDB keeps every table open.
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  return Descriptor(signalfd(-1, &stop, SFD_CLOEXEC));
}

// A build tool that waits for the end of a pipe would otherwise wait for us.
void CloseInheritedDescriptors() {
  for (const int number : ListDescriptors()) {
    if (number > STDERR_FILENO) close(number);
  }
}

}  // namespace

// The store is opened through its folder's descriptor, so if the user deletes
// the cache, nothing of ours can land in the one that replaces it.
Daemon::Daemon(const Folder& folder, Descriptor lock,
               std::optional<std::chrono::seconds> idle_limit)
    : folder_(folder),
      idle_limit_(idle_limit),
      signals_(PrepareProcess()),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      lock_(std::move(lock)),
      listener_(Socket::Listen(folder.SocketPath())),
      socket_file_(open(folder.SocketPath().c_str(), O_PATH | O_CLOEXEC)),
      store_folder_(folder.OpenStore()),
      store_(std::make_unique<Store>(store_folder_.Path())),
      remotes_(*store_) {}

Daemon::~Daemon() {
  for (Client& client : clients_) {
    if (!client.awaits_stop) client.socket.Shutdown();
  }
  remotes_.Cancel();
  for (Client& client : clients_) client.thread = {};
  remotes_.Close();
  store_.reset();
  // Only now: a lock without a listener passes for another host's.
  if (OwnsSocket()) unlink(folder_.SocketPath().c_str());
  listener_ = Descriptor();
  lock_ = Descriptor();
  for (Client& client : clients_) {
    try {
      if (client.awaits_stop) client.socket.Send(Encode(Reply{}));
    } catch (const Error&) {
      continue;  // It did not wait.
    }
  }
}

void Daemon::Run() {
  Clock::time_point last_busy = Clock::now();
  while (OwnsSocket()) {
    std::array<pollfd, 3> events = {
        {{.fd = listener_.get(), .events = POLLIN},
         {.fd = signals_.get(), .events = POLLIN},
         {.fd = stop_event_.get(), .events = POLLIN}}};
    poll(events.data(), events.size(), retiring_ ? 10 : kUpkeepIntervalMs);
    if (events[1].revents != 0 || events[2].revents != 0) return;

    const bool uploading = remotes_.IsBusy();
    if (uploading || !clients_.empty()) last_busy = Clock::now();
    clients_.remove_if([](const Client& client) {
      return client.finished && !client.awaits_stop;
    });
    if (retiring_ && clients_.empty()) return;
    if (events[0].revents != 0) {
      Admit();
    } else if (!uploading && clients_.empty() && idle_limit_ &&
               Clock::now() - last_busy > *idle_limit_) {
      return;
    } else {
      store_->Flush();
    }
  }
}

void Daemon::Admit() {
  std::optional<Socket> socket = Socket::Accept(listener_);
  if (!socket) return;
  Client& client = clients_.emplace_back(std::move(*socket));
  client.thread = std::jthread([this, &client] {
    try {
      if (Greet(client.socket)) Converse(client);
    } catch (const std::exception&) {
      client.socket.Shutdown();
    }
    client.finished = true;
  });
}

bool Daemon::Greet(Socket& socket) {
  const Greeting client = DecodeGreeting(socket.Receive());
  const bool understood = client.version == kProtocolVersion;
  const bool is_server = !idle_limit_;
  const bool make_way = !understood && client.replace && !is_server;
  if (make_way) retiring_ = true;
  socket.Send(Encode(Greeting{.replace = make_way,
                              .is_server = is_server,
                              .process_id = static_cast<uint64_t>(getpid())}));
  return understood;
}

void Daemon::Converse(Client& client) {
  Session session(client.socket, *store_, claims_, remotes_);
  for (;;) {
    const Request request = DecodeRequest(client.socket.Receive());
    if (request.operation == Operation::kStop) break;
    session.Answer(request);
  }
  client.awaits_stop = true;
  remotes_.Flush(Clock::now() + kUploadGrace);
  eventfd_write(stop_event_.get(), 1);
}

bool Daemon::OwnsSocket() const {
  const auto is_linked = [](const Descriptor& file) {
    struct stat status = {};
    return fstat(file.get(), &status) == 0 && status.st_nlink > 0;
  };
  return is_linked(socket_file_) && is_linked(store_folder_);
}

Descriptor BeginDetaching() {
  CloseInheritedDescriptors();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    ThrowErrno("cannot make a socket");
  }
  const pid_t child = fork();
  if (child < 0) ThrowErrno("cannot fork");
  close(ends[child == 0 ? 0 : 1]);
  if (child > 0) {
    char ready = 0;
    _exit(read(ends[0], &ready, 1) == 1 ? 0 : 1);
  }
  setsid();
  if (chdir("/") != 0) ThrowErrno("cannot leave the current folder");
  return Descriptor(ends[1]);
}

void FinishDetaching(Descriptor parent) {
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    dup2(nothing.get(), standard);
  }
  send(parent.get(), "!", 1, MSG_NOSIGNAL);
}

}  // namespace ingot::cache
