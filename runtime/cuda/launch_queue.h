// Gathers a call's launches, and replays those that recur as CUDA graphs.

#ifndef RUNTIME_CUDA_LAUNCH_QUEUE_H_
#define RUNTIME_CUDA_LAUNCH_QUEUE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/status.h"

namespace ingot::cuda {

struct LoadedKernel {
  std::string name;
  Handle module = nullptr;
  Handle function = nullptr;
};

// A batch is the launches between two flushes. It becomes a graph when a later
// call has the same kernels at the same point; other addresses and sizes are
// patched in. Every method needs the context to be current.
class LaunchQueue {
 public:
  explicit LaunchQueue(const Driver& driver) : driver_(driver) {}

  void StartCall(Handle stream);
  // `arguments` is the list of the plan's launch instruction.
  Status Add(const LoadedKernel& kernel, const int64_t* arguments,
             size_t count);
  Status Flush();
  void DestroyGraphs();

 private:
  struct Batch {
    size_t size() const { return kernels.size(); }
    void Clear();

    std::vector<const LoadedKernel*> kernels;
    std::vector<size_t> starts = {0};  // In `words`, and then its end.
    std::vector<int64_t> words;
  };
  struct Replay {
    Batch batch;  // What the graph launches, if there is one.
    std::vector<int64_t> latest_words;
    Handle graph = nullptr;
    Handle executable = nullptr;
    std::vector<Handle> nodes;
  };
  // The latest kinds of batch at one point of a call.
  struct Point {
    std::array<Replay, 4> replays;
    size_t oldest = 0;
  };

  KernelCall CallOf(size_t launch);
  Status Submit();
  Status LaunchEach();
  Status Build(Replay& replay);
  Status PatchAndLaunch(Replay& replay);
  void Destroy(Replay& replay);

  const Driver& driver_;
  Handle stream_ = nullptr;
  Batch batch_;
  size_t next_point_ = 0;
  std::vector<Point> points_;
  std::vector<void*> parameters_;
};

}  // namespace ingot::cuda

#endif  // RUNTIME_CUDA_LAUNCH_QUEUE_H_
