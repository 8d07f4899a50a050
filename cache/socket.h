// Length-prefixed frames over a Unix socket, between processes of one user.
#ifndef INGOT_CACHE_SOCKET_H_
#define INGOT_CACHE_SOCKET_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cache/clock.h"
#include "cache/posix.h"

namespace ingot::cache {

// The largest kernel that is cached.
inline constexpr size_t kMaxKernelBytes = size_t{64} << 20;

// Calls throw Disconnected when the peer has gone, and Error on a timeout.
class Socket {
 public:
  // Nothing if no process listens there.
  static std::optional<Socket> Connect(const std::string& path);

  // Replaces whatever is at `path`.
  static Descriptor Listen(const std::string& path);

  // Nothing if the peer has left already or is another user.
  static std::optional<Socket> Accept(const Descriptor& listener);

  // Bounds each later wait for the peer. By default there is no bound.
  void SetTimeout(std::chrono::milliseconds timeout);

  void Send(std::string_view frame);
  std::string Receive();

  // Ends calls in progress. Unlike the others, safe from any thread.
  void Shutdown();

 private:
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  std::string ReceiveExactly(size_t size);

  Descriptor descriptor_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SOCKET_H_
