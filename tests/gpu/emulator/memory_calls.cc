// The driver's calls about memory, streams and events.

#include <cstring>
#include <memory>
#include <vector>

#include "tests/gpu/emulator/counts.h"
#include "tests/gpu/emulator/device.h"

using ingot::emulator::Call;
using ingot::emulator::Require;
using ingot::emulator::State;
using ingot::emulator::Stream;

namespace {

struct Event {
  std::shared_ptr<Stream> stream;
  uint64_t after = 0;
};

auto& events = *new ingot::emulator::Table<Event, CUevent>;

Stream& Uncaptured(State& state, CUstream handle) {
  Stream& stream = *state.StreamOf(handle);
  Require(!stream.captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          "this call cannot be captured");
  return stream;
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return Call("cuMemAlloc", [&](State& state) {
    const int device = State::CurrentDevice();
    state.RequireNoCapture();
    *address = state.memory.Allocate(bytes);
    state.owners[*address] = device;
  });
}

// It does not wait for work that uses the memory, as CUDA promises no wait.
CUresult cuMemFree(CUdeviceptr address) {
  return Call("cuMemFree", [&](State& state) {
    State::CurrentDevice();
    state.RequireNoCapture();
    state.memory.Free(address);
    state.owners.erase(address);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes,
                                void** values, CUdeviceptr address) {
  return Call("cuPointerGetAttributes", [&](State& state) {
    const bool on_device = address >= ingot::emulator::kGlobalWindow;
    uint64_t offset = 0;
    if (on_device) state.memory.Find(address, &offset);
    for (unsigned i = 0; i < count; ++i) {
      int& value = *static_cast<int*>(values[i]);
      if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
        value = on_device ? CU_MEMORYTYPE_DEVICE : 0;
      } else {
        Require(attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                CUDA_ERROR_NOT_SUPPORTED, "this attribute is not emulated");
        value = on_device ? state.owners.at(address - offset) : -2;
      }
    }
  });
}

// Pageable memory is staged before the call returns.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes,
                           CUstream stream) {
  return Call("cuMemcpyHtoDAsync", [&](State& state) {
    auto& pending = Uncaptured(state, stream).pending;
    std::byte* const target = state.memory.At(to, bytes);
    const auto* first = static_cast<const std::byte*>(from);
    constexpr size_t kTooLargeToStage = size_t{1} << 30;
    if (bytes >= kTooLargeToStage && pending.empty()) {
      std::memcpy(target, from, bytes);
      return;
    }
    pending.emplace_back([&state, to,
                          data = std::vector(first, first + bytes)] {
      std::memcpy(state.memory.At(to, data.size()), data.data(), data.size());
    });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  return Call("cuMemcpyDtoHAsync", [&](State& state) {
    state.memory.At(from, bytes);
    Uncaptured(state, stream).Submit([&state, to, from, bytes] {
      std::memcpy(to, state.memory.At(from, bytes), bytes);
    });
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  return Call("cuMemcpyDtoDAsync", [&](State& state) {
    Require(to + bytes <= from || from + bytes <= to, CUDA_ERROR_INVALID_VALUE,
            "the source and the target overlap");
    state.StreamOf(stream)->Submit([&state, to, from, bytes] {
      ingot::emulator::Counts::Report("cuMemcpyDtoDAsync", 2 * bytes, 0);
      std::memcpy(state.memory.At(to, bytes), state.memory.At(from, bytes),
                  bytes);
    });
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return Call("cuStreamCreate", [&](State& state) {
    Require(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_NOT_SUPPORTED,
            "only non-blocking streams are emulated");
    *stream = state.streams.Add(
        state.all_streams.emplace_back(new Stream{State::CurrentDevice()}));
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return Call("cuStreamDestroy",
              [&](State& state) { state.streams.Remove(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Call("cuStreamSynchronize", [&](State& state) {
    state.RequireNoCapture();
    Uncaptured(state, stream).RunAll();
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return Call("cuStreamIsCapturing", [&](State& state) {
    *status = state.StreamOf(stream)->captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                               : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return Call("cuEventCreate", [&](State&) {
    State::CurrentDevice();
    Require(flags == CU_EVENT_DISABLE_TIMING, CUDA_ERROR_NOT_SUPPORTED,
            "time is not emulated");
    *event = events.Add(std::make_shared<Event>());
  });
}

CUresult cuEventDestroy(CUevent event) {
  return Call("cuEventDestroy", [&](State&) { events.Remove(event); });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return Call("cuEventRecord", [&](State& state) {
    Uncaptured(state, handle);
    const std::shared_ptr<Stream>& stream = state.StreamOf(handle);
    *events[event] = {stream, stream->submitted()};
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return Call("cuEventSynchronize", [&](State& state) {
    state.RequireNoCapture();
    const Event& awaited = *events[event];
    if (awaited.stream) awaited.stream->RunUntil(awaited.after);
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return Call("cuStreamWaitEvent", [&](State& state) {
    Require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    Uncaptured(state, stream).Submit([awaited = *events[event]] {
      if (awaited.stream) awaited.stream->RunUntil(awaited.after);
    });
  });
}
