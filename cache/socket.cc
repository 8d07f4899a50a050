#include "cache/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "cache/error.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

constexpr size_t kMaxFrameBytes = kMaxKernelBytes + 4096;

Descriptor NewSocket(int flags) {
  Descriptor descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!descriptor) ThrowErrno("cannot make a socket");
  return descriptor;
}

// Calls `bind` or `connect`; returns whether it succeeded.
template <typename Call>
bool CallWithAddress(Call call, const Descriptor& descriptor,
                     const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  return call(descriptor.get(), reinterpret_cast<const sockaddr*>(&address),
              sizeof(address)) == 0;
}

bool PeerIsThisUser(const Descriptor& descriptor) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(descriptor.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) ==
             0 &&
         peer.uid == geteuid();
}

// The number of bytes that a `send` or `recv` moved.
size_t CheckTransfer(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && errno == EINTR) return 0;
  if (result < 0 && errno == EAGAIN) throw Error("the daemon does not answer");
  throw Disconnected("the daemon closed the connection");
}

}  // namespace

std::optional<Socket> Socket::Connect(const std::string& path) {
  Socket socket(NewSocket(0));
  // A daemon listens while it opens its store, and answers afterwards.
  socket.SetTimeout(std::chrono::seconds(20));
  if (!CallWithAddress(connect, socket.descriptor_, path)) {
    if (errno == ENOENT || errno == ECONNREFUSED) return std::nullopt;
    ThrowErrno("cannot connect to the daemon");
  }
  if (!PeerIsThisUser(socket.descriptor_)) {
    throw Error("the daemon belongs to another user");
  }
  return socket;
}

Descriptor Socket::Listen(const std::string& path) {
  Descriptor listener = NewSocket(SOCK_NONBLOCK);
  unlink(path.c_str());
  if (!CallWithAddress(bind, listener, path) ||
      chmod(path.c_str(), 0600) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    ThrowErrno("cannot make the daemon's socket");
  }
  return listener;
}

std::optional<Socket> Socket::Accept(const Descriptor& listener) {
  Descriptor peer(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!peer || !PeerIsThisUser(peer)) return std::nullopt;
  return Socket(std::move(peer));
}

void Socket::SetTimeout(std::chrono::milliseconds timeout) {
  const timeval limit{.tv_sec = timeout.count() / 1000,
                      .tv_usec = timeout.count() % 1000 * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(descriptor_.get(), SOL_SOCKET, option, &limit, sizeof(limit));
  }
}

void Socket::Send(std::string_view frame) {
  const std::string bytes = ToBigEndian(frame.size()).append(frame);
  for (size_t sent = 0; sent < bytes.size();) {
    sent += CheckTransfer(send(descriptor_.get(), bytes.data() + sent,
                               bytes.size() - sent, MSG_NOSIGNAL));
  }
}

std::string Socket::Receive() {
  const uint64_t size = FromBigEndian(ReceiveExactly(8));
  if (size > kMaxFrameBytes) throw Damaged("a message is over the size limit");
  return ReceiveExactly(size);
}

void Socket::Shutdown() { shutdown(descriptor_.get(), SHUT_RDWR); }

std::string Socket::ReceiveExactly(size_t size) {
  std::string bytes(size, '\0');
  for (size_t received = 0; received < size;) {
    received += CheckTransfer(
        recv(descriptor_.get(), bytes.data() + received, size - received, 0));
  }
  return bytes;
}

}  // namespace ingot::cache
