// Gathers a call's launches, and replays those that recur as CUDA graphs.

#ifndef INGOT_RUNTIME_CUDA_LAUNCH_QUEUE_H_
#define INGOT_RUNTIME_CUDA_LAUNCH_QUEUE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/cuda/batch.h"
#include "runtime/cuda/blas_multiplier.h"
#include "runtime/cuda/driver.h"
#include "runtime/status.h"

namespace ingot::cuda {

// A batch is the launches between two flushes. It becomes a graph when a later
// call has the same kernels at the same point. Other addresses and sizes are
// patched in, and those that come again get a graph of their own. Every method
// needs the context to be current.
class LaunchQueue {
 public:
  explicit LaunchQueue(const Driver& driver) : driver_(driver) {}

  // Its products enter graphs by being captured on `spare_stream`.
  void UseBlas(BlasMultiplier& blas, Handle spare_stream);

  // A stream that is being captured takes plain launches.
  void StartCall(Handle stream, bool is_capturing);
  Status Add(const LoadedKernel& kernel, const int64_t* arguments,
             size_t count);
  Status Add(const format::BlasProduct& product, DType dtype, bool in_tf32);
  Status Flush();
  void DestroyGraphs();

 private:
  struct Replay {
    Batch batch;  // What the graph launches, if there is one.
    Handle graph = nullptr;
    Handle executable = nullptr;
    std::vector<Handle> nodes;
    uint64_t last_use = 0;  // 0 if it is free.
  };
  // The latest batches at one point of a call.
  struct Point {
    std::array<Replay, 4> replays;
    std::array<size_t, 4> hashes{};  // Of arguments that no graph had.
    size_t next_hash = 0;
  };

  Status Submit();
  // Null if no replay has the batch's kernels.
  Replay* Choose(Point& point);
  Status LaunchEach();
  Status Build(Replay& replay);
  Status Patch(Replay& replay);
  // Gives `use` a graph of one of cuBLASLt's products.
  template <typename Use>
  Status WithGraphOf(size_t launch, Use use);
  void Destroy(Replay& replay);

  const Driver& driver_;
  BlasMultiplier* blas_ = nullptr;
  Handle spare_stream_ = nullptr;
  Handle stream_ = nullptr;
  bool is_capturing_ = false;
  Batch batch_;
  size_t next_point_ = 0;
  std::vector<Point> points_;
  uint64_t uses_ = 0;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LAUNCH_QUEUE_H_
