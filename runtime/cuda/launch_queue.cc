#include "runtime/cuda/launch_queue.h"

#include <algorithm>
#include <utility>

#include "runtime/format/validate.h"

namespace ingot::cuda {
namespace {

// These bound an instance's graphs, and how long the GPU waits for its first.
constexpr size_t kLongestBatch = 1024;
constexpr size_t kMostPoints = 32;

constexpr std::string_view kBuilding = "to build a graph";

}  // namespace

void LaunchQueue::UseBlas(BlasMultiplier& blas, Handle spare_stream) {
  blas_ = &blas;
  spare_stream_ = spare_stream;
}

void LaunchQueue::StartCall(Handle stream, bool is_capturing) {
  stream_ = stream;
  is_capturing_ = is_capturing;
  next_point_ = 0;
}

Status LaunchQueue::Add(const LoadedKernel& kernel, const int64_t* arguments,
                        size_t count) {
  if (std::find(arguments, arguments + 3, 0) != arguments + 3) return {};
  for (int i = 0; i < format::kCudaLaunchSettings; ++i) {
    if (arguments[i] < 0 || arguments[i] > INT32_MAX) {
      return {StatusCode::kDevice, "these sizes are too large to launch " +
                                       kernel.name + " on a GPU"};
    }
  }
  batch_.Add(kernel, arguments, count);
  return batch_.size() < kLongestBatch ? Status() : Flush();
}

Status LaunchQueue::Add(const format::BlasProduct& product, DType dtype,
                        bool in_tf32) {
  batch_.Add(product, dtype, in_tf32);
  return batch_.size() < kLongestBatch ? Status() : Flush();
}

Status LaunchQueue::Flush() {
  if (batch_.size() == 0) return {};
  Status status = Submit();
  batch_.Clear();
  return status;
}

Status LaunchQueue::Submit() {
  if (is_capturing_ || next_point_ == kMostPoints) return LaunchEach();
  if (points_.size() == next_point_) points_.emplace_back();
  Point& point = points_[next_point_++];
  Replay* replay = Choose(point);
  if (replay == nullptr) {
    replay = &*std::min_element(point.replays.begin(), point.replays.end(),
                                [](const Replay& a, const Replay& b) {
                                  return a.last_use < b.last_use;
                                });
    Destroy(*replay);
    replay->batch = batch_;
    replay->last_use = ++uses_;
    return LaunchEach();
  }
  replay->last_use = ++uses_;
  Status status =
      replay->executable == nullptr ? Build(*replay) : Patch(*replay);
  if (status.ok()) {
    std::swap(replay->batch, batch_);
    status = driver_.Check(driver_.graph_launch(replay->executable, stream_),
                           "to launch a graph");
  }
  if (!status.ok()) Destroy(*replay);
  return status;
}

LaunchQueue::Replay* LaunchQueue::Choose(Point& point) {
  Replay* newest = nullptr;
  Replay* oldest = nullptr;
  Replay* free = nullptr;
  for (Replay& replay : point.replays) {
    if (replay.last_use == 0) free = &replay;
    if (!replay.batch.HasKernelsOf(batch_)) continue;
    if (replay.executable != nullptr && replay.batch.HasArgumentsOf(batch_))
      return &replay;
    if (newest == nullptr || replay.last_use > newest->last_use)
      newest = &replay;
    if (oldest == nullptr || replay.last_use < oldest->last_use)
      oldest = &replay;
  }
  const size_t hash = batch_.HashOfArguments();
  const bool has_come_before =
      std::count(point.hashes.begin(), point.hashes.end(), hash) > 0;
  point.hashes[point.next_hash++ % point.hashes.size()] = hash;
  if (newest == nullptr || newest->executable == nullptr || !has_come_before)
    return newest;
  return free != nullptr ? free : oldest;
}

Status LaunchQueue::LaunchEach() {
  for (size_t i = 0; i < batch_.size(); ++i) {
    INGOT_RETURN_IF_ERROR(batch_.Launch(i, driver_, blas_, stream_));
  }
  return {};
}

template <typename Use>
Status LaunchQueue::WithGraphOf(size_t launch, Use use) {
  INGOT_RETURN_IF_ERROR(driver_.Check(
      driver_.stream_begin_capture(spare_stream_, kCaptureRelaxed), kBuilding));
  Status status = batch_.Launch(launch, driver_, blas_, spare_stream_);
  Handle graph = nullptr;
  const Code ended = driver_.stream_end_capture(spare_stream_, &graph);
  if (status.ok())
    status = driver_.Check(ended == kSuccess ? use(graph) : ended, kBuilding);
  if (ended == kSuccess) driver_.graph_destroy(graph);
  return status;
}

Status LaunchQueue::Build(Replay& replay) {
  Handle made = nullptr;
  INGOT_RETURN_IF_ERROR(
      driver_.Check(driver_.graph_create(&made, 0), kBuilding));
  replay.graph = made;
  replay.nodes.resize(batch_.size());
  for (size_t i = 0; i < batch_.size(); ++i) {
    Handle* const node = &replay.nodes[i];
    const Handle* const before = i == 0 ? nullptr : node - 1;
    const size_t count = i == 0 ? 0 : 1;
    if (batch_.IsKernel(i)) {
      const KernelCall call = batch_.CallOf(i);
      INGOT_RETURN_IF_ERROR(driver_.Check(
          driver_.graph_add_kernel(node, replay.graph, before, count, &call),
          kBuilding));
    } else {
      INGOT_RETURN_IF_ERROR(WithGraphOf(i, [&](Handle child) {
        return driver_.graph_add_child(node, replay.graph, before, count,
                                       child);
      }));
    }
  }
  INGOT_RETURN_IF_ERROR(driver_.Check(
      driver_.graph_instantiate(&made, replay.graph, 0), kBuilding));
  replay.executable = made;
  return {};
}

Status LaunchQueue::Patch(Replay& replay) {
  for (size_t i = 0; i < batch_.size(); ++i) {
    if (batch_.HasArgumentsOf(replay.batch, i)) continue;
    const Handle node = replay.nodes[i];
    if (batch_.IsKernel(i)) {
      const KernelCall call = batch_.CallOf(i);
      INGOT_RETURN_IF_ERROR(driver_.Check(
          driver_.graph_set_kernel(replay.executable, node, &call),
          "to update a graph"));
    } else if (!WithGraphOf(i, [&](Handle child) {
                  return driver_.graph_set_child(replay.executable, node,
                                                 child);
                }).ok()) {
      // Other sizes may take the library another number of kernels.
      Destroy(replay);
      return Build(replay);
    }
  }
  return {};
}

// The driver lets a graph in flight finish.
void LaunchQueue::Destroy(Replay& replay) {
  if (replay.executable != nullptr)
    driver_.graph_destroy_executable(replay.executable);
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
