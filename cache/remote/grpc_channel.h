// gRPC calls on encoded messages. Only grpc_channel.cc includes gRPC.
#ifndef INGOT_CACHE_REMOTE_GRPC_CHANNEL_H_
#define INGOT_CACHE_REMOTE_GRPC_CHANNEL_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/remote/transport.h"

namespace ingot::cache {

// Returns false for NOT_FOUND, true for OK, and throws for any other status.
bool CheckGrpcStatus(uint64_t code);

// Calls throw as CheckGrpcStatus does, and end at the endpoint's deadline.
class GrpcChannel {
 public:
  GrpcChannel(Endpoint endpoint, size_t max_message_bytes);
  ~GrpcChannel();

  // Makes one call for each request, side by side. Nothing stands for
  // NOT_FOUND.
  std::vector<std::optional<std::string>> Call(
      const std::string& method, const std::vector<std::string>& requests);

  // Sends `requests` until they end or the server ends the call, then passes on
  // each reply. Returns false for NOT_FOUND.
  bool Stream(const std::string& method,
              const std::vector<std::string>& requests,
              const std::function<void(std::string_view)>& receive);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_GRPC_CHANNEL_H_
