#include "cache/protocol.h"

#include <algorithm>

#include "cache/decode.h"
#include "cache/error.h"
#include "cache/protocol.upb.h"

namespace ingot::cache {
namespace {

using proto::Arena;
using proto::Repeated;
using proto::View;

protocol_Remote* ToMessage(const RemoteSettings& remote, const Arena& arena) {
  protocol_Remote* message = protocol_Remote_new(arena);
  protocol_Remote_set_url(message, arena.Copy(remote.url));
  protocol_Remote_set_read_only(message, remote.read_only);
  protocol_Remote_set_basic_auth_file(message,
                                      arena.Copy(remote.basic_auth_file));
  protocol_Remote_set_headers_file(message, arena.Copy(remote.headers_file));
  protocol_Remote_set_credential_helper(message,
                                        arena.Copy(remote.credential_helper));
  protocol_Remote_set_ca_file(message, arena.Copy(remote.ca_file));
  protocol_Remote_set_timeout_ms(message, remote.timeout_ms);
  return message;
}

std::string Text(upb_StringView bytes) { return std::string(View(bytes)); }

RemoteSettings FromMessage(const protocol_Remote* message) {
  return {.url = Text(protocol_Remote_url(message)),
          .read_only = protocol_Remote_read_only(message),
          .basic_auth_file = Text(protocol_Remote_basic_auth_file(message)),
          .headers_file = Text(protocol_Remote_headers_file(message)),
          .credential_helper = Text(protocol_Remote_credential_helper(message)),
          .ca_file = Text(protocol_Remote_ca_file(message)),
          .timeout_ms = protocol_Remote_timeout_ms(message)};
}

}  // namespace

std::string Encode(const Greeting& greeting) {
  const Arena arena;
  protocol_Greeting* message = protocol_Greeting_new(arena);
  protocol_Greeting_set_version(message, greeting.version);
  protocol_Greeting_set_replace(message, greeting.replace);
  protocol_Greeting_set_is_server(message, greeting.is_server);
  protocol_Greeting_set_process_id(message, greeting.process_id);
  return arena.Encode(protocol_Greeting_serialize, message);
}

Greeting DecodeGreeting(std::string_view frame) {
  const Arena arena;
  const auto* message = Decode(protocol_Greeting_parse, frame, arena);
  return {.version = protocol_Greeting_version(message),
          .replace = protocol_Greeting_replace(message),
          .is_server = protocol_Greeting_is_server(message),
          .process_id = protocol_Greeting_process_id(message)};
}

std::string Encode(const RemoteSettings& remote) {
  const Arena arena;
  return arena.Encode(protocol_Remote_serialize, ToMessage(remote, arena));
}

std::string Encode(const Request& request) {
  const Arena arena;
  protocol_Request* message = protocol_Request_new(arena);
  protocol_Request_set_operation(message,
                                 static_cast<uint32_t>(request.operation));
  for (const Key& key : request.keys) {
    protocol_Request_add_keys(message, arena.Copy(key.View()), arena);
  }
  protocol_Request_set_value(message, arena.Copy(request.value));
  protocol_Request_set_remote(message, ToMessage(request.remote, arena));
  protocol_Request_set_max_bytes(message, request.max_bytes);
  return arena.Encode(protocol_Request_serialize, message);
}

Request DecodeRequest(std::string_view frame) {
  const Arena arena;
  auto* message = Decode(protocol_Request_parse, frame, arena);
  Request request{
      .operation = static_cast<Operation>(protocol_Request_operation(message)),
      .value = Text(protocol_Request_value(message)),
      .remote = FromMessage(protocol_Request_mutable_remote(message, arena)),
      .max_bytes = protocol_Request_max_bytes(message)};
  for (const upb_StringView bytes : Repeated(protocol_Request_keys, message)) {
    Key& key = request.keys.emplace_back();
    if (bytes.size != key.bytes.size()) throw Damaged("malformed key");
    std::ranges::copy(View(bytes), key.bytes.begin());
  }
  if (request.keys.size() > kMaxBatchKeys) throw Damaged("too many keys");
  return request;
}

std::string Encode(const Reply& reply) {
  const Arena arena;
  protocol_Reply* message = protocol_Reply_new(arena);
  protocol_Reply_set_outcome(message, static_cast<uint32_t>(reply.outcome));
  protocol_Reply_set_value(message, arena.Copy(reply.value));
  protocol_Reply_set_message(message, arena.Copy(reply.message));
  for (const auto& [name, value] : reply.figures) {
    protocol_Figure* figure = protocol_Reply_add_figures(message, arena);
    protocol_Figure_set_name(figure, arena.Copy(name));
    protocol_Figure_set_value(figure, value);
  }
  return arena.Encode(protocol_Reply_serialize, message);
}

Reply DecodeReply(std::string_view frame) {
  const Arena arena;
  const auto* message = Decode(protocol_Reply_parse, frame, arena);
  Reply reply{.outcome = static_cast<Outcome>(protocol_Reply_outcome(message)),
              .value = Text(protocol_Reply_value(message)),
              .message = Text(protocol_Reply_message(message))};
  for (const auto* figure : Repeated(protocol_Reply_figures, message)) {
    reply.figures.emplace_back(View(protocol_Figure_name(figure)),
                               protocol_Figure_value(figure));
  }
  return reply;
}

}  // namespace ingot::cache
