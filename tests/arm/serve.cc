// Answers requests about one program on its standard input and output, so that
// Python on x86 can call a program on Arm. emulated.py is the other end.
//
// Usage: serve PROGRAM DEVICE THREADS
// A message is a number, a text and tensors. In a request the number is a
// Request, and in a reply it is a StatusCode. The first reply, to no request,
// describes the program.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/describe.h"
#include "runtime/program.h"
#include "runtime/strided.h"

namespace ingot {
namespace {

enum class Request : uint8_t {
  kCall,
  kReadWeight,
  kWriteWeight,
  kReadState,
  kWriteState,
  kReset,
  kSeed,
  kSetTimeout
};

struct Message {
  int64_t number = 0;
  std::string text;
  std::vector<AnyTensor> tensors;
};

void Read(void* bytes, size_t count) {
  if (std::fread(bytes, 1, count, stdin) != count) std::exit(0);
}

int64_t ReadNumber() {
  int64_t number = 0;
  Read(&number, sizeof(number));
  return number;
}

Message Receive() {
  Message message{ReadNumber(), std::string(ReadNumber(), ' ')};
  Read(message.text.data(), message.text.size());
  message.tensors.resize(ReadNumber());
  for (AnyTensor& tensor : message.tensors) {
    const auto dtype = static_cast<DType>(ReadNumber());
    std::vector<int64_t> shape(ReadNumber());
    for (int64_t& size : shape) size = ReadNumber();
    if (!tensor.Resize(dtype, shape).ok()) std::abort();
    Read(tensor.bytes(), tensor.byte_size());
  }
  return message;
}

void Write(const void* bytes, size_t count) {
  if (std::fwrite(bytes, 1, count, stdout) != count) std::abort();
}

void WriteNumber(int64_t number) { Write(&number, sizeof(number)); }

void Send(const Message& message) {
  WriteNumber(message.number);
  WriteNumber(std::ssize(message.text));
  Write(message.text.data(), message.text.size());
  WriteNumber(std::ssize(message.tensors));
  for (const AnyTensor& tensor : message.tensors) {
    WriteNumber(static_cast<int64_t>(tensor.dtype()));
    WriteNumber(static_cast<int64_t>(tensor.shape().rank()));
    for (const int64_t size : tensor.shape()) WriteNumber(size);
    Write(tensor.bytes(), tensor.byte_size());
  }
  std::fflush(stdout);
}

Message Outcome(const Status& status) {
  return {static_cast<int64_t>(status.code()), status.message()};
}

Message Holding(AnyTensor tensor) {
  Message message;
  message.tensors.push_back(std::move(tensor));
  return message;
}

AnyTensor CopyOf(const AnyView& view) {
  AnyTensor tensor;
  if (!tensor.Resize(view.dtype, view.shape).ok()) std::abort();
  internal::Gather(view, tensor.bytes());
  return tensor;
}

// The text is the number of the variant. The inputs follow the results, since
// the call may have written them.
Message Call(Instance& instance, Message request) {
  std::vector<AnyView> inputs;
  for (const AnyTensor& tensor : request.tensors) {
    inputs.emplace_back(tensor.view()).writable = true;
  }
  Message reply;
  size_t variant = 0;
  const Result<size_t> entry = instance.program().FindEntry(request.text);
  if (!entry.ok()) return Outcome(entry.status());
  const Status status = instance.Call(*entry, inputs.data(), inputs.size(),
                                      &reply.tensors, &variant);
  if (!status.ok()) return Outcome(status);
  reply.text = std::to_string(variant);
  for (AnyTensor& input : request.tensors) {
    reply.tensors.push_back(std::move(input));
  }
  return reply;
}

Message Answer(Instance& instance, Message request) {
  const std::string& text = request.text;
  switch (static_cast<Request>(request.number)) {
    case Request::kCall:
      return Call(instance, std::move(request));
    case Request::kReadWeight:
      return Holding(instance.program().ReadWeight(text).value());
    case Request::kWriteWeight:
      return Outcome(instance.program().ReplaceWeights(
          {{text, request.tensors.at(0).view()}}, WeightMatch::kSome));
    case Request::kReadState:
      return Holding(CopyOf(instance.State(text).value()));
    case Request::kWriteState:
      return Outcome(instance.SetState(text, request.tensors.at(0).view()));
    case Request::kReset:
      return Outcome(instance.Reset());
    case Request::kSeed:
      return Outcome(instance.Seed(std::stoull(text)));
    case Request::kSetTimeout:
      instance.SetTimeout(std::chrono::nanoseconds(std::stoll(text)));
      return {};
  }
  std::abort();
}

Result<Instance> Load(const char* path, const char* device, int threads) {
  Options options{.threads = threads};
  INGOT_RETURN_IF_ERROR(ParseDevice(device, &options));
  const Result<Program> program = Program::Load(path, options);
  if (!program.ok()) return program.status();
  return program->NewInstance();
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  auto instance = ingot::Load(argv[1], argv[2], std::stoi(argv[3]));
  if (!instance.ok()) {
    ingot::Send(ingot::Outcome(instance.status()));
    return 1;
  }
  ingot::Send({0, ingot::internal::DescribeAsJson(instance->program())});
  for (;;) ingot::Send(ingot::Answer(*instance, ingot::Receive()));
}
