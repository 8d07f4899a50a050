#include "cache/remote/grpc_channel.h"

#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <array>
#include <list>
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

// Completes operations in the order that one thread asks for them.
class Queue {
 public:
  ~Queue() {
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) continue;
  }

  grpc::CompletionQueue* get() { return &queue_; }

  // Waits for one operation, and returns whether it took place.
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

 private:
  grpc::CompletionQueue queue_;
};

struct UnaryCall {
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
};

std::shared_ptr<grpc::Channel> Dial(const Endpoint& endpoint,
                                    size_t max_message_bytes) {
  // Never undone, or gRPC would stop and restart its threads for each channel.
  [[maybe_unused]] static const bool initialized = (grpc_init(), true);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(static_cast<int>(max_message_bytes));
  // A shared connection would still be backing off when its server is back.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  grpc::SslCredentialsOptions tls;
  if (!endpoint.ca_file.empty()) {
    tls.pem_root_certs = ReadSmallFile(endpoint.ca_file);
  }
  return grpc::CreateCustomChannel("dns:///" + endpoint.url.authority,
                                   endpoint.url.scheme == "grpcs"
                                       ? grpc::SslCredentials(tls)
                                       : grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace

// A status's own message is left out, because it names the server.
bool CheckGrpcStatus(uint64_t code) {
  if (code == grpc::OK || code == grpc::NOT_FOUND) return code == grpc::OK;
  throw Error(std::string("gRPC status ") +
              kStatusNames[code < kStatusNames.size() ? code : 2]);
}

struct GrpcChannel::State {
  void Prepare(grpc::ClientContext& context) const {
    context.set_deadline(std::chrono::system_clock::now() +
                         (endpoint.deadline - Clock::now()));
    for (const auto& [name, value] : endpoint.headers) {
      context.AddMetadata(name, value);
    }
  }

  grpc::GenericStub stub;
  Endpoint endpoint;
};

GrpcChannel::GrpcChannel(Endpoint endpoint, size_t max_message_bytes)
    : state_(new State{
          .stub = grpc::GenericStub(Dial(endpoint, max_message_bytes)),
          .endpoint = std::move(endpoint)}) {}

GrpcChannel::~GrpcChannel() = default;

std::vector<std::optional<std::string>> GrpcChannel::Call(
    const std::string& method, const std::vector<std::string>& requests) {
  std::vector<std::optional<std::string>> replies;
  size_t bytes = 0;
  Queue queue;
  while (replies.size() < requests.size()) {
    std::list<UnaryCall> calls;
    for (size_t i = replies.size();
         i < requests.size() && calls.size() < kMaxCallsAtOnce; ++i) {
      UnaryCall& call = calls.emplace_back();
      state_->Prepare(call.context);
      call.reader = state_->stub.PrepareUnaryCall(
          &call.context, method, ToBuffer(requests[i]), queue.get());
      call.reader->StartCall();
      call.reader->Finish(&call.reply, &call.status, &call);
    }
    for (size_t i = 0; i < calls.size(); ++i) queue.Await();
    for (const UnaryCall& call : calls) {
      bytes += call.reply.Length();
      if (bytes > kMaxReplyBytes) throw Damaged("its replies are too long");
      replies.emplace_back();
      if (CheckGrpcStatus(call.status.error_code())) {
        replies.back() = FromBuffer(call.reply);
      }
    }
  }
  return replies;
}

bool GrpcChannel::Stream(const std::string& method,
                         const std::vector<std::string>& requests,
                         const std::function<void(std::string_view)>& receive) {
  Queue queue;
  grpc::ClientContext context;
  state_->Prepare(context);
  const auto call = state_->stub.PrepareCall(&context, method, queue.get());
  call->StartCall(this);
  bool open = queue.Await();
  for (size_t i = 0; open && i < requests.size(); ++i) {
    call->Write(ToBuffer(requests[i]), this);
    open = queue.Await();
  }
  if (open) {
    call->WritesDone(this);
    queue.Await();
  }
  for (;;) {
    grpc::ByteBuffer reply;
    call->Read(&reply, this);
    if (!queue.Await()) break;
    receive(FromBuffer(reply));  // If it throws, `context` cancels the call.
  }
  grpc::Status status;
  call->Finish(&status, this);
  queue.Await();
  return CheckGrpcStatus(status.error_code());
}

}  // namespace ingot::cache
