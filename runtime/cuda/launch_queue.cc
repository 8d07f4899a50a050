#include "runtime/cuda/launch_queue.h"

#include <algorithm>

#include "runtime/format/validate.h"

namespace ingot::cuda {
namespace {

constexpr auto kSettings = static_cast<size_t>(format::kCudaLaunchSettings);

constexpr size_t kFewestForGraph = 3;
// These bound an instance's graphs, and how long the GPU waits for its first.
constexpr size_t kLongestBatch = 1024;
constexpr size_t kMostPoints = 32;

}  // namespace

void LaunchQueue::Batch::Clear() {
  kernels.clear();
  starts.resize(1);
  words.clear();
}

void LaunchQueue::StartCall(Handle stream) {
  stream_ = stream;
  next_point_ = 0;
}

Status LaunchQueue::Add(const LoadedKernel& kernel, const int64_t* arguments,
                        size_t count) {
  if (std::find(arguments, arguments + 3, 0) != arguments + 3) return {};
  for (size_t i = 0; i < kSettings; ++i) {
    if (arguments[i] < 0 || arguments[i] > INT32_MAX) {
      return {StatusCode::kDevice, "these sizes are too large to launch " +
                                       kernel.name + " on a GPU"};
    }
  }
  batch_.kernels.push_back(&kernel);
  batch_.words.insert(batch_.words.end(), arguments, arguments + count);
  batch_.starts.push_back(batch_.words.size());
  return batch_.size() < kLongestBatch ? Status() : Flush();
}

KernelCall LaunchQueue::CallOf(size_t launch) {
  KernelCall call;
  call.function = batch_.kernels[launch]->function;
  const size_t start = batch_.starts[launch];
  for (size_t i = 0; i < kSettings; ++i) {
    call.settings[i] = static_cast<unsigned>(batch_.words[start + i]);
  }
  parameters_.clear();
  for (size_t i = start + kSettings; i < batch_.starts[launch + 1]; ++i) {
    parameters_.push_back(&batch_.words[i]);
  }
  call.parameters = parameters_.data();
  return call;
}

Status LaunchQueue::Flush() {
  Status status = Submit();
  batch_.Clear();
  return status;
}

Status LaunchQueue::Submit() {
  if (batch_.size() < kFewestForGraph || next_point_ == kMostPoints) {
    return LaunchEach();
  }
  if (points_.size() == next_point_) points_.emplace_back();
  Point& point = points_[next_point_++];
  for (Replay& replay : point.replays) {
    if (replay.batch.kernels != batch_.kernels ||
        replay.batch.starts != batch_.starts) {
      continue;
    }
    Status status = replay.executable == nullptr ? Build(replay) : Status();
    if (status.ok()) status = PatchAndLaunch(replay);
    if (!status.ok()) Destroy(replay);
    return status;
  }
  Replay& replay = point.replays[point.oldest++ % point.replays.size()];
  Destroy(replay);
  replay.batch = batch_;
  return LaunchEach();
}

Status LaunchQueue::LaunchEach() {
  for (size_t i = 0; i < batch_.size(); ++i) {
    const KernelCall call = CallOf(i);
    const auto [x, y, z, block_x, block_y, block_z, shared] = call.settings;
    const Code code =
        driver_.launch(call.function, x, y, z, block_x, block_y, block_z,
                       shared, stream_, call.parameters, nullptr);
    if (code != kSuccess) {
      return driver_.Failure(code, "to launch " + batch_.kernels[i]->name);
    }
  }
  return {};
}

Status LaunchQueue::Build(Replay& replay) {
  const auto check = [&](Code code) {
    return driver_.Check(code, "to build a graph");
  };
  Handle made = nullptr;
  INGOT_RETURN_IF_ERROR(check(driver_.graph_create(&made, 0)));
  replay.graph = made;
  replay.nodes.resize(batch_.size());
  for (size_t i = 0; i < batch_.size(); ++i) {
    const KernelCall call = CallOf(i);
    INGOT_RETURN_IF_ERROR(check(driver_.graph_add_kernel(
        &replay.nodes[i], replay.graph, i == 0 ? nullptr : &replay.nodes[i - 1],
        i == 0 ? 0 : 1, &call)));
  }
  INGOT_RETURN_IF_ERROR(
      check(driver_.graph_instantiate(&made, replay.graph, 0)));
  replay.executable = made;
  replay.batch.words = batch_.words;
  return {};
}

Status LaunchQueue::PatchAndLaunch(Replay& replay) {
  const auto differs = [&](size_t i) {
    const int64_t* const words = batch_.words.data();
    return !std::equal(words + batch_.starts[i], words + batch_.starts[i + 1],
                       replay.batch.words.data() + batch_.starts[i]);
  };
  size_t changes = 0;
  for (size_t i = 0; i < batch_.size(); ++i) changes += differs(i) ? 1 : 0;
  // A patch costs about a launch, so many pay only for sizes that come again.
  if (2 * changes > batch_.size() && replay.latest_words != batch_.words) {
    replay.latest_words = batch_.words;
    return LaunchEach();
  }
  for (size_t i = 0; i < batch_.size() && changes > 0; ++i) {
    if (!differs(i)) continue;
    const KernelCall call = CallOf(i);
    INGOT_RETURN_IF_ERROR(driver_.Check(
        driver_.graph_set_kernel(replay.executable, replay.nodes[i], &call),
        "to update a graph"));
  }
  replay.batch.words.swap(batch_.words);
  replay.latest_words.clear();
  return driver_.Check(driver_.graph_launch(replay.executable, stream_),
                       "to launch a graph");
}

// The driver lets a graph in flight finish.
void LaunchQueue::Destroy(Replay& replay) {
  if (replay.executable != nullptr) {
    driver_.graph_destroy_executable(replay.executable);
  }
  if (replay.graph != nullptr) driver_.graph_destroy(replay.graph);
  replay.executable = nullptr;
  replay.graph = nullptr;
}

void LaunchQueue::DestroyGraphs() {
  for (Point& point : points_) {
    for (Replay& replay : point.replays) Destroy(replay);
  }
}

}  // namespace ingot::cuda
