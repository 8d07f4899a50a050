// gRPC calls on encoded messages. Only grpc_channel.cc includes gRPC.
#ifndef INGOT_CACHE_REMOTE_GRPC_CHANNEL_H_
#define INGOT_CACHE_REMOTE_GRPC_CHANNEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cache/remote/transport.h"

namespace ingot::cache {

struct GrpcReply {
  uint64_t status = 0;
  std::string message = {};

  bool IsOk() const { return status == 0; }
  bool IsNotFound() const { return status == 5; }
  // Whether Bazel would repeat the request.
  bool IsPassing() const;
  // Leaves out the server's own words, which may name it.
  std::string Cause() const;
  // Notes any status but OK and NOT_FOUND as a failure.
  void ReportTo(Exchange& exchange) const;
};

// Calls are repeated while their status is a passing one, end when the exchange
// times out, and report their last status to it.
class GrpcChannel {
 public:
  GrpcChannel(Endpoint endpoint, Exchange& exchange, size_t max_message_bytes);
  ~GrpcChannel();

  // Makes one call for each request, side by side.
  std::vector<GrpcReply> Call(const std::string& method,
                              const std::vector<std::string>& requests);

  // Sends `requests` until they end or the server ends the call. The message is
  // what `gather` has made of the replies, starting from an empty string.
  using Gather =
      std::function<void(std::string_view reply, std::string& message)>;
  GrpcReply Stream(const std::string& method,
                   const std::vector<std::string>& requests,
                   const Gather& gather);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_GRPC_CHANNEL_H_
