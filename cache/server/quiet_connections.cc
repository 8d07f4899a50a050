// The HTTP library does not show its sockets, so they are found among the
// process's descriptors. The kernel knows how long each has been quiet, whether
// in a handshake, in headers, in a body or between requests.
#include "cache/server/quiet_connections.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "cache/posix.h"

namespace ingot::cache {
namespace {

constexpr uint32_t kLeastQuietMilliseconds = 50;

// Nothing unless `descriptor` is an open connection on `port`.
std::optional<uint32_t> QuietMilliseconds(int descriptor, int port) {
  sockaddr_in6 address{};  // Its port is where sockaddr_in has it.
  socklen_t address_size = sizeof(address);
  tcp_info info{};
  socklen_t info_size = sizeof(info);
  if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &info_size) != 0 ||
      info.tcpi_state != TCP_ESTABLISHED ||
      getsockname(descriptor, reinterpret_cast<sockaddr*>(&address),
                  &address_size) != 0 ||
      ntohs(address.sin6_port) != port) {
    return std::nullopt;
  }
  return std::min(info.tcpi_last_data_recv, info.tcpi_last_data_sent);
}

}  // namespace

void CloseQuietestConnections(int port, size_t count) {
  std::vector<std::pair<uint32_t, int>> connections;
  for (const int descriptor : ListDescriptors()) {
    const auto quiet = QuietMilliseconds(descriptor, port);
    // One that has just come, or that waits for the server, has not stalled.
    int unread = 0;
    if (quiet && *quiet >= kLeastQuietMilliseconds &&
        ioctl(descriptor, FIONREAD, &unread) == 0 && unread == 0) {
      connections.emplace_back(*quiet, descriptor);
    }
  }
  std::ranges::stable_sort(connections, std::greater(),
                           [](const auto& entry) { return entry.first; });
  connections.resize(std::min(count, connections.size()));
  for (const auto& [quiet, descriptor] : connections) {
    // A copy cannot be closed and reused between the check and the shutdown.
    const Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    if (QuietMilliseconds(copy.get(), port)) shutdown(copy.get(), SHUT_RDWR);
  }
}

}  // namespace ingot::cache
