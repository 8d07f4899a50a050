#include "cache/remote/grpc_channel.h"

#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "cache/error.h"

namespace ingot::cache {
namespace {

// These bound the replies in memory, however large a server makes them.
constexpr size_t kMaxCallsAtOnce = 64;
constexpr size_t kMaxReplyBytes = size_t{512} << 20;

constexpr std::array kStatusNames = {"OK",
                                     "CANCELLED",
                                     "UNKNOWN",
                                     "INVALID_ARGUMENT",
                                     "DEADLINE_EXCEEDED",
                                     "NOT_FOUND",
                                     "ALREADY_EXISTS",
                                     "PERMISSION_DENIED",
                                     "RESOURCE_EXHAUSTED",
                                     "FAILED_PRECONDITION",
                                     "ABORTED",
                                     "OUT_OF_RANGE",
                                     "UNIMPLEMENTED",
                                     "INTERNAL",
                                     "UNAVAILABLE",
                                     "DATA_LOSS",
                                     "UNAUTHENTICATED"};

grpc::ByteBuffer ToBuffer(const std::string& message) {
  const grpc::Slice slice(message);
  return {&slice, 1};
}

std::string FromBuffer(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  if (!buffer.DumpToSingleSlice(&slice).ok()) return "";
  return {slice.begin(), slice.end()};
}

class Queue {
 public:
  ~Queue() {
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) continue;
  }

  grpc::CompletionQueue* get() { return &queue_; }

  struct Event {
    void* tag = nullptr;
    bool ok = false;  // Whether the operation took place.
  };

  // Waits a moment for an operation to end.
  std::optional<Event> Poll() {
    Event event;
    if (queue_.AsyncNext(&event.tag, &event.ok,
                         std::chrono::system_clock::now() + kPollInterval) !=
        grpc::CompletionQueue::GOT_EVENT) {
      return std::nullopt;
    }
    return event;
  }

 private:
  grpc::CompletionQueue queue_;
};

struct UnaryCall {
  size_t index = 0;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
};

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(
    const Endpoint& endpoint) {
  if (endpoint.url.scheme != "grpcs") return grpc::InsecureChannelCredentials();
  const auto read = [](const std::string& path) {
    return path.empty() ? "" : ReadSmallFile(path);
  };
  return grpc::SslCredentials(
      {.pem_root_certs = read(endpoint.ca_file),
       .pem_private_key = read(endpoint.client_key_file),
       .pem_cert_chain = read(endpoint.client_certificate_file)});
}

// gRPC would pass over a proxy of another kind, and connect directly.
std::string AsHttpProxy(const std::string& proxy) {
  if (proxy.starts_with("http://")) return proxy;
  if (proxy.find("://") == std::string::npos) return "http://" + proxy;
  throw Error("gRPC can use only an http:// or unix: proxy");
}

std::shared_ptr<grpc::Channel> Dial(const Endpoint& endpoint,
                                    size_t max_message_bytes) {
  // Never undone, or gRPC would stop and restart its threads for each channel.
  [[maybe_unused]] static const bool initialized = (grpc_init(), true);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(static_cast<int>(max_message_bytes));
  // A shared connection would still be backing off when its server is back.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // By default it would not connect again before our fourth retry.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, endpoint.proxy.empty() ? 0 : 1);
  if (!endpoint.proxy.empty())
    arguments.SetString(GRPC_ARG_HTTP_PROXY, AsHttpProxy(endpoint.proxy));
  if (!endpoint.socket.empty() && !endpoint.url.authority.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, endpoint.url.authority);
  }
  return grpc::CreateCustomChannel(endpoint.socket.empty()
                                       ? "dns:///" + endpoint.url.authority
                                       : "unix:" + endpoint.socket,
                                   CredentialsFor(endpoint), arguments);
}

}  // namespace

bool GrpcReply::IsPassing() const {
  return status == grpc::CANCELLED || status == grpc::UNKNOWN ||
         status == grpc::DEADLINE_EXCEEDED || status == grpc::ABORTED ||
         status == grpc::INTERNAL || status == grpc::UNAVAILABLE ||
         status == grpc::RESOURCE_EXHAUSTED;
}

std::string GrpcReply::Cause() const {
  return std::string("gRPC status ") +
         kStatusNames[status < kStatusNames.size() ? status : 2];
}

void GrpcReply::ReportTo(Exchange& exchange) const {
  if (IsOk() || IsNotFound()) {
    exchange.NoteProgress();
  } else if (status == grpc::UNAUTHENTICATED ||
             status == grpc::PERMISSION_DENIED) {
    exchange.FailAsDenied(Cause());
  } else {
    exchange.Fail(Cause());
  }
}

struct GrpcChannel::State {
  void Prepare(grpc::ClientContext& context) const {
    for (const auto& [name, value] : endpoint.headers) {
      context.AddMetadata(name, value);
    }
  }

  void Start(UnaryCall& call, const std::string& method,
             const std::string& request, Queue& queue) {
    Prepare(call.context);
    call.reader = stub.PrepareUnaryCall(&call.context, method,
                                        ToBuffer(request), queue.get());
    call.reader->StartCall();
    call.reader->Finish(&call.reply, &call.status, &call);
  }

  GrpcReply StreamOnce(const std::string& method,
                       const std::vector<std::string>& requests,
                       const Gather& gather);

  grpc::GenericStub stub;
  Endpoint endpoint;
  Exchange& exchange;
};

GrpcChannel::GrpcChannel(Endpoint endpoint, Exchange& exchange,
                         size_t max_message_bytes)
    : state_(new State{
          .stub = grpc::GenericStub(Dial(endpoint, max_message_bytes)),
          .endpoint = std::move(endpoint),
          .exchange = exchange}) {}

GrpcChannel::~GrpcChannel() = default;

std::vector<GrpcReply> GrpcChannel::Call(
    const std::string& method, const std::vector<std::string>& requests) {
  Exchange& exchange = state_->exchange;
  std::vector<GrpcReply> replies(requests.size(), {.status = grpc::CANCELLED});
  std::vector<uint64_t> failures(requests.size());
  std::multimap<Clock::time_point, size_t> due;
  for (size_t i = 0; i < requests.size(); ++i)
    due.emplace(Clock::time_point::min(), i);

  std::deque<UnaryCall> calls;  // Outlives the queue, which waits for them.
  Queue queue;
  size_t bytes = 0;
  for (size_t open = 0;
       (open > 0 || !due.empty()) && !exchange.HasTimedOut();) {
    while (open < kMaxCallsAtOnce && !due.empty() &&
           due.begin()->first <= Clock::now()) {
      UnaryCall& call = calls.emplace_back();
      call.index = due.extract(due.begin()).mapped();
      state_->Start(call, method, requests[call.index], queue);
      ++open;
    }
    const std::optional<Queue::Event> event = queue.Poll();
    if (!event) continue;
    --open;
    UnaryCall& call = *static_cast<UnaryCall*>(event->tag);
    bytes += call.reply.Length();
    if (bytes > kMaxReplyBytes) {
      exchange.Fail("its replies are too long");
      break;
    }
    GrpcReply& reply = replies[call.index];
    reply = {.status = static_cast<uint64_t>(call.status.error_code()),
             .message = FromBuffer(call.reply)};
    call.reply.Clear();
    if (!reply.IsPassing()) {
      reply.ReportTo(exchange);
    } else if (const auto time =
                   exchange.RetryTime(++failures[call.index], reply.Cause())) {
      due.emplace(*time, call.index);
    }
  }
  for (UnaryCall& call : calls) call.context.TryCancel();
  return replies;
}

GrpcReply GrpcChannel::Stream(const std::string& method,
                              const std::vector<std::string>& requests,
                              const Gather& gather) {
  for (uint64_t failures = 1;; ++failures) {
    GrpcReply reply = state_->StreamOnce(method, requests, gather);
    if (reply.IsPassing() &&
        state_->exchange.AwaitRetry(failures, reply.Cause()))
      continue;
    reply.ReportTo(state_->exchange);
    return reply;
  }
}

GrpcReply GrpcChannel::State::StreamOnce(
    const std::string& method, const std::vector<std::string>& requests,
    const Gather& gather) {
  Queue queue;
  grpc::ClientContext context;
  Prepare(context);
  const auto await = [&] {
    for (;;) {
      if (exchange.HasTimedOut()) context.TryCancel();
      if (const auto event = queue.Poll()) return event->ok;
    }
  };
  const auto call = stub.PrepareCall(&context, method, queue.get());
  call->StartCall(this);
  bool open = await();
  for (size_t i = 0; open && i < requests.size(); ++i) {
    call->Write(ToBuffer(requests[i]), this);
    open = await();
    if (open) exchange.NoteProgress();
  }
  if (open) {
    call->WritesDone(this);
    await();
  }
  GrpcReply reply;
  for (;;) {
    grpc::ByteBuffer part;
    call->Read(&part, this);
    if (!await()) break;
    gather(FromBuffer(part),
           reply.message);  // If it throws, `context` cancels the call.
  }
  grpc::Status status;
  call->Finish(&status, this);
  await();
  reply.status = status.error_code();
  return reply;
}

}  // namespace ingot::cache
