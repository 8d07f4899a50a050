#include "cache/protocol.h"

#include <algorithm>
#include <array>

#include "cache/decode.h"
#include "cache/error.h"
#include "cache/protocol.upb.h"

namespace ingot::cache {
namespace {

using proto::Arena;
using proto::Repeated;
using proto::View;

struct TextField {
  std::string RemoteSettings::* member;
  upb_StringView (*get)(const protocol_Remote*);
  void (*set)(protocol_Remote*, upb_StringView);
};

constexpr std::array kTextFields = {
    TextField{&RemoteSettings::url, protocol_Remote_url,
              protocol_Remote_set_url},
    TextField{&RemoteSettings::basic_auth_file, protocol_Remote_basic_auth_file,
              protocol_Remote_set_basic_auth_file},
    TextField{&RemoteSettings::headers_file, protocol_Remote_headers_file,
              protocol_Remote_set_headers_file},
    TextField{&RemoteSettings::credential_helper,
              protocol_Remote_credential_helper,
              protocol_Remote_set_credential_helper},
    TextField{&RemoteSettings::ca_file, protocol_Remote_ca_file,
              protocol_Remote_set_ca_file},
    TextField{&RemoteSettings::instance_name, protocol_Remote_instance_name,
              protocol_Remote_set_instance_name},
    TextField{&RemoteSettings::netrc_file, protocol_Remote_netrc_file,
              protocol_Remote_set_netrc_file},
    TextField{&RemoteSettings::client_certificate_file,
              protocol_Remote_client_certificate_file,
              protocol_Remote_set_client_certificate_file},
    TextField{&RemoteSettings::client_key_file, protocol_Remote_client_key_file,
              protocol_Remote_set_client_key_file},
    TextField{&RemoteSettings::proxy, protocol_Remote_proxy,
              protocol_Remote_set_proxy},
    TextField{&RemoteSettings::no_proxy, protocol_Remote_no_proxy,
              protocol_Remote_set_no_proxy}};

protocol_Remote* ToMessage(const RemoteSettings& remote, const Arena& arena) {
  protocol_Remote* message = protocol_Remote_new(arena);
  for (const TextField& field : kTextFields) {
    field.set(message, arena.Copy(remote.*field.member));
  }
  for (const std::string& variable : remote.helper_environment) {
    protocol_Remote_add_helper_environment(message, arena.Copy(variable),
                                           arena);
  }
  protocol_Remote_set_read_only(message, remote.read_only);
  protocol_Remote_set_timeout_ms(message, remote.timeout_ms);
  protocol_Remote_set_upload_wait_ms(message, remote.upload_wait_ms);
  protocol_Remote_set_retries(message, remote.retries);
  return message;
}

std::string Text(upb_StringView bytes) { return std::string(View(bytes)); }

RemoteSettings FromMessage(const protocol_Remote* message) {
  RemoteSettings remote;
  for (const TextField& field : kTextFields) {
    remote.*field.member = Text(field.get(message));
  }
  for (const upb_StringView variable :
       Repeated(protocol_Remote_helper_environment, message)) {
    remote.helper_environment.push_back(Text(variable));
  }
  remote.read_only = protocol_Remote_read_only(message);
  remote.timeout_ms = protocol_Remote_timeout_ms(message);
  remote.upload_wait_ms = protocol_Remote_upload_wait_ms(message);
  remote.retries = protocol_Remote_retries(message);
  return remote;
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
  protocol_Request_set_content(message, static_cast<uint32_t>(request.content));
  return arena.Encode(protocol_Request_serialize, message);
}

Request DecodeRequest(std::string_view frame) {
  const Arena arena;
  auto* message = Decode(protocol_Request_parse, frame, arena);
  Request request{
      .operation = static_cast<Operation>(protocol_Request_operation(message)),
      .value = Text(protocol_Request_value(message)),
      .remote = FromMessage(protocol_Request_mutable_remote(message, arena)),
      .max_bytes = protocol_Request_max_bytes(message),
      .content = static_cast<Content>(protocol_Request_content(message))};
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
