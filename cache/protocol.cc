#include "cache/protocol.h"

#include <algorithm>

#include "cache/error.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

RemoteSettings DecodeRemote(const MessageReader& message) {
  return {.url = std::string(message.Bytes(1)),
          .read_only = message.Int(2) != 0,
          .basic_auth_file = std::string(message.Bytes(3)),
          .headers_file = std::string(message.Bytes(4)),
          .credential_helper = std::string(message.Bytes(5)),
          .ca_file = std::string(message.Bytes(6)),
          .timeout_ms = message.Int(7)};
}

}  // namespace

std::string Encode(const Greeting& greeting) {
  return MessageWriter()
      .Int(1, greeting.version)
      .Int(2, greeting.replace ? 1 : 0)
      .Int(3, greeting.is_server ? 1 : 0)
      .Int(4, greeting.process_id)
      .Take();
}

Greeting DecodeGreeting(std::string_view frame) {
  const MessageReader message(frame);
  return {.version = message.Int(1),
          .replace = message.Int(2) != 0,
          .is_server = message.Int(3) != 0,
          .process_id = message.Int(4)};
}

std::string Encode(const RemoteSettings& remote) {
  return MessageWriter()
      .Bytes(1, remote.url)
      .Int(2, remote.read_only ? 1 : 0)
      .Bytes(3, remote.basic_auth_file)
      .Bytes(4, remote.headers_file)
      .Bytes(5, remote.credential_helper)
      .Bytes(6, remote.ca_file)
      .Int(7, remote.timeout_ms)
      .Take();
}

std::string Encode(const Request& request) {
  MessageWriter message;
  message.Int(1, static_cast<uint64_t>(request.operation));
  for (const Key& key : request.keys) message.Bytes(2, key.View());
  return message.Bytes(3, request.value)
      .Bytes(4, Encode(request.remote))
      .Int(5, request.max_bytes)
      .Take();
}

Request DecodeRequest(std::string_view frame) {
  const MessageReader message(frame);
  Request request{.operation = static_cast<Operation>(message.Int(1)),
                  .value = std::string(message.Bytes(3)),
                  .remote = DecodeRemote(message.Message(4)),
                  .max_bytes = message.Int(5)};
  for (const std::string_view bytes : message.Repeated(2)) {
    Key& key = request.keys.emplace_back();
    if (bytes.size() != key.bytes.size()) throw Damaged("malformed key");
    std::ranges::copy(bytes, key.bytes.begin());
  }
  if (request.keys.size() > kMaxBatchKeys) throw Damaged("too many keys");
  return request;
}

std::string Encode(const Reply& reply) {
  MessageWriter message;
  message.Int(1, static_cast<uint64_t>(reply.outcome))
      .Bytes(2, reply.value)
      .Bytes(3, reply.message);
  for (const auto& [name, value] : reply.figures) {
    message.Bytes(4, MessageWriter().Bytes(1, name).Int(2, value).Take());
  }
  return message.Take();
}

Reply DecodeReply(std::string_view frame) {
  const MessageReader message(frame);
  Reply reply{.outcome = static_cast<Outcome>(message.Int(1)),
              .value = std::string(message.Bytes(2)),
              .message = std::string(message.Bytes(3))};
  for (const std::string_view encoded : message.Repeated(4)) {
    const MessageReader figure(encoded);
    reply.figures.emplace_back(figure.Bytes(1), figure.Int(2));
  }
  return reply;
}

}  // namespace ingot::cache
