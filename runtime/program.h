// Loading a program and calling it. See docs/cpp-api.md.

#ifndef INGOT_RUNTIME_PROGRAM_H_
#define INGOT_RUNTIME_PROGRAM_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "entry_choice.h"
#include "gpu_call.h"
#include "options.h"
#include "status.h"
#include "tensor.h"
#include "timed_instruction.h"
#include "view.h"
#include "vocabulary.h"
#include "weight_choice.h"

namespace ingot {

namespace format {
struct Description;
struct LinkedProgram;
}  // namespace format

namespace internal {
class Caller;
class LoadedProgram;
}  // namespace internal

class Instance;

struct SharedWeight {
  std::string name;
  std::shared_ptr<const AnyTensor> value;
};

// Code and weights. Copies share them, and instances keep them alive. Any
// methods may run at once, also beside calls.
class Program {
 public:
  // Reads and checks an .ingot file, or maps it if `options` say so. It holds
  // machine code: trust it as you would a shared library.
  static Result<Program> Load(const std::string& path,
                              const Options& options = {});
  // For generated headers. The second keeps CUDA's host code out of a binary.
  static Result<Program> Load(const format::LinkedProgram& linked,
                              const Options& options = {});
  static Result<Program> LoadWithoutCuda(const format::LinkedProgram& linked,
                                         const Options& options = {});

  Result<Instance> NewInstance() const;

  // The entry's number, for Instance::Call.
  Result<size_t> FindEntry(StringRef entry_name) const;

  // Copies new values for parameters and buffers, by eager's names: all of
  // them or, after an error, none. Running calls finish with the old values.
  // For state it sets the first value, which instances take on Reset.
  Status ReplaceWeights(const std::vector<NamedView>& weights,
                        WeightMatch match = WeightMatch::kAll) const;

  // Makes calls read these tensors in place, as the values of trainable
  // weights. Write them only between calls, share them again after each change,
  // and never resize them.
  Status ShareWeights(const std::vector<SharedWeight>& weights) const;

  // The same for row-major views of the GPU's memory, aligned to 16 bytes,
  // which must outlive the calls. A change in place needs no new sharing, only
  // a place before the call on its stream. ReadWeight then cannot read them.
  Status ShareGpuWeights(const std::vector<NamedView>& weights) const;

  // A row-major copy of a weight, or of a state's first value.
  Result<AnyTensor> ReadWeight(StringRef weight_name) const;

  // Reads all the weights that were mapped or linked in, and compares their
  // checksum. Load has done so for a file that it read.
  Status VerifyWeights() const;

  // Changes whenever weights are replaced or shared.
  uint64_t weights_version() const;

  // The options in effect: `threads` and `max_cpu_level` are those in use.
  const Options& options() const;

  // Without the kernels' code. Not part of the compatibility promise.
  const format::Description& description() const;

 private:
  explicit Program(std::shared_ptr<internal::LoadedProgram> loaded);

  std::shared_ptr<internal::LoadedProgram> loaded_;
};

// A program's state and scratch memory. Calls on one instance take turns.
class Instance {
 public:
  Instance(Instance&& other) noexcept;
  Instance& operator=(Instance&& other) noexcept;
  ~Instance();

  Result<std::vector<AnyTensor>> Call(StringRef entry,
                                      const std::vector<AnyView>& inputs);

  // Reuses the memory of `outputs`, and gives the vector the right length. An
  // input may be a view of an output. `variant`, unless null, receives the
  // number of the specialisation that ran.
  Status Call(const EntryChoice& entry, const AnyView* inputs,
              size_t input_count, std::vector<AnyTensor>* outputs,
              size_t* variant = nullptr);

  // The same, for a caller that knows the count of outputs.
  Status Call(const EntryChoice& entry, const AnyView* inputs,
              size_t input_count, AnyTensor* const* outputs,
              size_t output_count);

  // For a program loaded on a GPU: queues the call on the caller's stream, and
  // does not wait. Inputs are row-major, in that GPU's memory or the host's,
  // and must last until the stream has run the call.
  Status Enqueue(const EntryChoice& entry, const AnyView* inputs,
                 size_t input_count, const GpuCall& call,
                 size_t* variant = nullptr);

  // The next four end calls early, with kCancelled and with the state and the
  // written inputs as they were. Any thread may use them, without waiting.

  // Stops the calls that are running or waiting for their turn, and no later
  // one. A signal handler may call it.
  void Cancel();

  // Calls stop at `deadline`, running ones too, and then no more start until it
  // is set again. time_point::max() means never.
  void SetDeadline(std::chrono::steady_clock::time_point deadline);

  // Each later call gets this long, its wait for a turn included.
  // duration::max() means no limit.
  void SetTimeout(std::chrono::steady_clock::duration timeout);

  // A call that lasts runs `check(data)` on its own thread about every 20 ms,
  // and stops if that is true. `check` must not throw, or wait for a turn on
  // this instance. Null removes it.
  void SetInterruptCheck(bool (*check)(void* data), void* data);

  // Another instance of the program. Its state has its first values, but for
  // copies of those of this one that are named, such as batch statistics. A
  // first value that was replaced since this one's Reset is taken instead.
  Result<Instance> NewInstance(const std::vector<StringRef>& copied) const;

  // Gives the state its first values again. Random numbers go on as they were.
  Status Reset();

  // Restarts the random numbers, if the program draws any. A program's first
  // instance starts at the seed 0, and each later one at a seed of its own.
  Status Seed(uint64_t seed);

  // Gives the system most of the scratch memory that calls on the CPU keep. The
  // next call takes back as much as it needs.
  void ReleaseScratch();

  // The current value of a buffer that the model writes. On the CPU the view
  // shows later calls' changes; with CUDA it is a copy, made now. It lasts as
  // long as the instance.
  Result<AnyView> State(StringRef name);
  Status SetState(StringRef name, const AnyView& value);

  // Until it is given null, calls append to `profile`, and wait for the device
  // after each instruction. Not part of the compatibility promise.
  void SetProfile(std::vector<TimedInstruction>* profile);

  // Gives memory to state that is still all zeros, so that a benchmark reads it
  // as it would when filled. Not part of the compatibility promise either.
  void PageInState();

  const Program& program() const { return program_; }

 private:
  friend class Program;
  Instance(Program program, std::unique_ptr<internal::Caller> caller);

  Program program_;
  std::unique_ptr<internal::Caller> caller_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_PROGRAM_H_
