// Also the driver's calls about devices and contexts. NVIDIA's header gives
// each function its signature and exported name.

#include "tests/gpu/emulator/device.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

namespace ingot::emulator {
namespace {

struct Context {
  int device = 0;
  int references = 0;
};

Context& PrimaryContext(int device) {
  static auto& contexts = *new std::map<int, Context>;
  Require(device >= 0 && device < Setting("GPUS", 1), CUDA_ERROR_INVALID_DEVICE,
          "there is no such device");
  return contexts.try_emplace(device, Context{device}).first->second;
}

// A plain array, since destructors call the driver as their thread ends.
constexpr int kDeepestStack = 16;
thread_local Context* context_stack[kDeepestStack];
thread_local int context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void Log(const std::string& line) {
  const char* const path = std::getenv("INGOT_EMULATOR_LOG");
  std::FILE* const log = path == nullptr ? nullptr : std::fopen(path, "a");
  if (log == nullptr) return;
  std::fprintf(log, "%s\n", line.c_str());
  std::fclose(log);
}

}  // namespace

int64_t Setting(const std::string& name, int64_t otherwise) {
  const char* const text = std::getenv(("INGOT_EMULATOR_" + name).c_str());
  return text == nullptr ? otherwise : std::atoll(text);
}

// Newer than any real card, so that a program offers its PTX.
int Architecture() { return static_cast<int>(Setting("ARCH", 990)); }

void Stream::Submit(Work work) {
  if (captured) return captured->push_back(std::move(work));
  pending.push_back(std::move(work));
}

void Stream::RunUntil(uint64_t count) {
  while (started < count) {
    const std::function<void()> work = std::move(pending.front());
    pending.pop_front();
    ++started;
    try {
      work();
    } catch (const Fault& fault) {
      State::Get().sticky_error = fault.code;
      throw;
    }
  }
}

void State::RequireNoCapture() const {
  for (const auto& stream : all_streams) {
    Require(!stream->captured || !stream->forbids_unsafe_calls ||
                capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "a stream is being captured");
  }
}

State& State::Get() {
  static auto& state = *new State;
  return state;
}

int State::CurrentDevice() {
  Require(context_depth > 0 && context_stack[context_depth - 1]->references > 0,
          CUDA_ERROR_INVALID_CONTEXT, "no live context is current");
  return context_stack[context_depth - 1]->device;
}

const std::shared_ptr<Stream>& State::StreamOf(CUstream handle) {
  const int device = CurrentDevice();
  if (handle != nullptr) {
    Require(streams[handle]->device == device, CUDA_ERROR_INVALID_HANDLE,
            "the stream is another device's");
    return streams[handle];
  }
  std::shared_ptr<Stream>& stream = default_streams[device];
  if (!stream) stream = all_streams.emplace_back(new Stream{device});
  return stream;
}

CUresult Call(const std::string& name,
              const std::function<void(State&)>& body) {
  static auto& mutex = *new std::mutex;
  static int64_t calls = 0;
  const std::lock_guard lock(mutex);
  State& state = State::Get();
  Fault failure{};
  try {
    const char* const refused = std::getenv("INGOT_EMULATOR_REFUSE");
    Require(calls++ != Setting("FAIL", -1) &&
                (refused == nullptr || name != refused),
            CUDA_ERROR_UNKNOWN, "");
    Require(state.is_initialised || name == "cuInit" ||
                name == "cuDriverGetVersion",
            CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    if (state.sticky_error && !name.starts_with("cuCtxP")) {
      return *state.sticky_error;
    }
    body(state);
    Log(name);
    return CUDA_SUCCESS;
  } catch (const Fault& fault) {
    failure = fault;
  } catch (const std::logic_error& error) {
    failure = {CUDA_ERROR_INVALID_PTX, error.what()};
  }
  Log("failed " + name);
  if (!failure.message.empty()) {
    std::fprintf(stderr, "emulate-gpu: %s: %s\n", name.c_str(),
                 failure.message.c_str());
  }
  return failure.code;
}

}  // namespace ingot::emulator

using ingot::emulator::Call;
using ingot::emulator::Context;
using ingot::emulator::context_depth;
using ingot::emulator::context_stack;
using ingot::emulator::PrimaryContext;
using ingot::emulator::Require;
using ingot::emulator::Setting;
using ingot::emulator::State;

CUresult cuInit(unsigned flags) {
  return Call("cuInit", [&](State& state) {
    Require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    Require(Setting("GPUS", 1) > 0, CUDA_ERROR_NO_DEVICE, "");
    state.is_initialised = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return Call("cuDriverGetVersion", [&](State&) {
    *version = static_cast<int>(Setting("DRIVER", 13000));
  });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
#define NAMED(suffix)                          \
  {                                            \
    CUDA_ERROR_##suffix, "CUDA_ERROR_" #suffix \
  }
  static const auto& names =
      *new std::map<CUresult, const char*>{NAMED(ASSERT),
                                           NAMED(ILLEGAL_ADDRESS),
                                           NAMED(INVALID_CONTEXT),
                                           NAMED(INVALID_DEVICE),
                                           NAMED(INVALID_HANDLE),
                                           NAMED(INVALID_PTX),
                                           NAMED(INVALID_VALUE),
                                           NAMED(LAUNCH_FAILED),
                                           NAMED(MISALIGNED_ADDRESS),
                                           NAMED(NO_BINARY_FOR_GPU),
                                           NAMED(NO_DEVICE),
                                           NAMED(NOT_FOUND),
                                           NAMED(NOT_INITIALIZED),
                                           NAMED(NOT_SUPPORTED),
                                           NAMED(OUT_OF_MEMORY),
                                           NAMED(STREAM_CAPTURE_UNSUPPORTED),
                                           NAMED(UNKNOWN)};
#undef NAMED
  *name = names.contains(error) ? names.at(error) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// NVRTC asks for the driver's private tables, and crashes without this.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int* count) {
  return Call("cuDeviceGetCount",
              [&](State&) { *count = static_cast<int>(Setting("GPUS", 1)); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Call("cuDeviceGet",
              [&](State&) { *device = PrimaryContext(ordinal).device; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                              CUdevice device) {
  return Call("cuDeviceGetAttribute", [&](State&) {
    PrimaryContext(device);
    const int arch = ingot::emulator::Architecture();
    const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, arch / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, arch % 10}};
    Require(values.contains(attribute), CUDA_ERROR_NOT_SUPPORTED,
            "this attribute is not emulated");
    *value = values.at(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Call("cuDevicePrimaryCtxRetain", [&](State&) {
    ++PrimaryContext(device).references;
    *context = reinterpret_cast<CUcontext>(&PrimaryContext(device));
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return Call("cuDevicePrimaryCtxRelease", [&](State&) {
    Require(PrimaryContext(device).references-- > 0, CUDA_ERROR_INVALID_CONTEXT,
            "the context is not retained");
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return Call("cuCtxPushCurrent", [&](State&) {
    Require(
        context != nullptr && context_depth < ingot::emulator::kDeepestStack,
        CUDA_ERROR_INVALID_CONTEXT, "no context, or too many are pushed");
    context_stack[context_depth++] = reinterpret_cast<Context*>(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return Call("cuCtxPopCurrent", [&](State&) {
    Require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT, "none is pushed");
    *context = reinterpret_cast<CUcontext>(context_stack[--context_depth]);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, ingot::emulator::capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return Call("cuCtxSynchronize", [&](State& state) {
    const int device = State::CurrentDevice();
    for (const auto& stream : state.all_streams) {
      Require(!stream->captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
              "a stream is being captured");
      if (stream->device == device) stream->RunAll();
    }
    // A destroyed stream has now done its work.
    std::erase_if(state.all_streams, [](const auto& stream) {
      return stream.use_count() == 1 && stream->pending.empty();
    });
  });
}
