// A strict little gRPC cache in memory, for what the default tests need of one.
// peers_test.py checks the same client against a real server.
//
//   fake_grpc_cache MODE [CERTIFICATE KEY]
//
// MODE is "normal", "ends-writes-early", "garbage" or "stall". The instance is
// "team/main", and the header "x-api-key: sesame" is required. Prints its port.
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "cache/posix.h"
#include "cache/reapi.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

constexpr size_t kBatchLimit = 100000;
constexpr std::string_view kInstance = "team/main";

// Calls are served one at a time, from start to end.
class Call {
 public:
  Call(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue)
      : queue_(queue) {
    service.RequestCall(&context_, &stream_, &queue, &queue, this);
    Await();
  }

  bool Is(const char* method) const {
    return context_.method().ends_with(std::string("/") + method);
  }

  bool IsAuthorized() const {
    const auto key = context_.client_metadata().find("x-api-key");
    return key != context_.client_metadata().end() && key->second == "sesame";
  }

  std::string Read() {
    grpc::ByteBuffer buffer;
    grpc::Slice slice;
    stream_.Read(&buffer, this);
    if (!Await() || !buffer.DumpToSingleSlice(&slice).ok()) return "";
    return {slice.begin(), slice.end()};
  }

  grpc::StatusCode Write(const std::string& message) {
    const grpc::Slice slice(message);
    stream_.Write(grpc::ByteBuffer(&slice, 1), this);
    return Await() ? grpc::OK : grpc::CANCELLED;
  }

  void Finish(grpc::StatusCode code) {
    stream_.Finish({code, ""}, this);
    Await();
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
};

// The field numbers are those of remote_execution.proto and bytestream.proto.
class FakeCache {
 public:
  explicit FakeCache(std::string mode) : mode_(std::move(mode)) {}

  grpc::StatusCode Answer(Call& call) {
    if (!call.IsAuthorized()) return grpc::UNAUTHENTICATED;
    if (mode_ == "stall") pause();
    const std::string encoded = call.Read();
    const MessageReader request(encoded);
    if (mode_ == "garbage") return call.Write("\xff\xff garbage");
    if (!request.Bytes(1).starts_with(kInstance)) return grpc::INVALID_ARGUMENT;
    if (call.Is("Read")) return ReadStream(call, request);
    if (call.Is("Write")) return WriteStream(call, encoded);
    if (call.Is("GetCapabilities")) {
      const std::string cache = MessageWriter().Int(4, kBatchLimit).Take();
      return call.Write(MessageWriter().Bytes(1, cache).Take());
    }
    if (call.Is("GetActionResult")) {
      const auto found = results_.find(DecodeDigest(request.Bytes(2)));
      return found == results_.end() ? grpc::NOT_FOUND
                                     : call.Write(found->second);
    }
    if (call.Is("UpdateActionResult")) {
      const Digest action = DecodeDigest(request.Bytes(2));
      if (!blobs_.contains(action)) return grpc::FAILED_PRECONDITION;
      return call.Write(results_[action] = request.Bytes(3));
    }
    return AnswerBatch(call, request);
  }

 private:
  grpc::StatusCode AnswerBatch(Call& call, const MessageReader& request) {
    MessageWriter reply;
    size_t bytes = 0;
    for (const std::string_view item : request.Repeated(2)) {
      if (call.Is("FindMissingBlobs")) {
        if (!blobs_.contains(DecodeDigest(item))) reply.Bytes(2, item);
      } else if (call.Is("BatchReadBlobs")) {
        const std::string& blob = blobs_.at(DecodeDigest(item));
        reply.Bytes(1, MessageWriter().Bytes(1, item).Bytes(2, blob).Take());
        bytes += blob.size();
      } else {  // BatchUpdateBlobs
        const std::string_view blob = MessageReader(item).Bytes(2);
        blobs_[DigestOf(blob)] = blob;
        bytes += blob.size();
      }
    }
    return bytes > kBatchLimit ? grpc::INVALID_ARGUMENT
                               : call.Write(reply.Take());
  }

  static Digest DigestInName(std::string_view name) {
    const std::string rest(name.substr(name.find("/blobs/") + 7));
    return {.hash = rest.substr(0, 64), .size = std::stoul(rest.substr(65))};
  }

  grpc::StatusCode ReadStream(Call& call, const MessageReader& request) {
    const std::string& blob = blobs_.at(DigestInName(request.Bytes(1)));
    for (size_t at = 0; at < blob.size(); at += kBatchLimit) {
      call.Write(
          MessageWriter().Bytes(10, blob.substr(at, kBatchLimit)).Take());
    }
    return grpc::OK;
  }

  grpc::StatusCode WriteStream(Call& call, std::string encoded) {
    const Digest digest = DigestInName(MessageReader(encoded).Bytes(1));
    std::string& blob = blobs_[digest];
    while (mode_ != "ends-writes-early") {
      const MessageReader request(encoded);
      if (request.Int(2) != blob.size()) return grpc::INVALID_ARGUMENT;
      blob += request.Bytes(10);
      if (request.Int(3) != 0) break;
      encoded = call.Read();
    }
    return call.Write(MessageWriter().Int(1, digest.size).Take());
  }

  const std::string mode_;
  std::map<Digest, std::string> results_;
  std::map<Digest, std::string> blobs_;
};

void Serve(const std::vector<std::string>& arguments) {
  auto credentials = grpc::InsecureServerCredentials();
  if (arguments.size() == 3) {
    grpc::SslServerCredentialsOptions tls;
    tls.pem_key_cert_pairs.push_back(
        {ReadSmallFile(arguments[2]), ReadSmallFile(arguments[1])});
    credentials = grpc::SslServerCredentials(tls);
  }
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", credentials, &port);
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  std::printf("%d\n", port);
  std::fflush(stdout);
  for (FakeCache cache(arguments.at(0));;) {
    Call call(service, *queue);
    call.Finish(cache.Answer(call));
  }
}

}  // namespace
}  // namespace ingot::cache

int main(int argc, char** argv) {
  ingot::cache::Serve({argv + 1, argv + argc});
}
