// What all instances of a program share.

#ifndef INGOT_RUNTIME_INTERNAL_LOADED_PROGRAM_H_
#define INGOT_RUNTIME_INTERNAL_LOADED_PROGRAM_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/format/container.h"
#include "runtime/format/metadata.h"
#include "runtime/internal/backend.h"
#include "runtime/mapping.h"
#include "runtime/options.h"
#include "runtime/status.h"
#include "runtime/view.h"

namespace ingot::internal {

struct StoredValue {
  // Whether it is only on the GPU, in memory that the caller keeps.
  bool is_callers() const { return host == nullptr && placement.address != 0; }

  const std::byte* host = nullptr;
  std::shared_ptr<const void> owner;  // Of `host`, unless it is linked in.
  Placement placement;                // Weights only.
  bool is_zero = false;  // States only. Then `host` is best left unread.
};

struct WeightSet {
  // One for each stored tensor. They never change once the set is shared.
  std::vector<StoredValue> stored;

  // Prepare fills in the preparation's buffers, and then sets `prepared`.
  mutable std::vector<Placement> derived;
  mutable std::atomic<bool> prepared{false};
  mutable std::mutex preparing;
  mutable std::atomic<bool> is_paged_in{false};
};

// Keeps a WeightSet between calls, so that a call takes no shared lock.
class WeightsUser {
 public:
  virtual ~WeightsUser() = default;
  // Keeps an idle user from holding on to the memory of replaced weights.
  virtual void DropOldWeightsIfIdle() = 0;
  // Whether a caller's CUDA graph may hold the weights' addresses.
  virtual bool IsCaptured() const = 0;
};

class LoadedProgram {
 public:
  using NewBackend = Result<std::unique_ptr<Backend>>(
      const format::Metadata& metadata, std::string_view images, int ordinal);

  // Null will do for a program that has no CUDA code.
  explicit LoadedProgram(NewBackend* new_cuda_backend)
      : new_cuda_backend_(new_cuda_backend) {}

  Status Load(const std::string& path, const Options& options);
  Status Load(const format::LinkedProgram& linked, const Options& options);

  const format::Description& description() const {
    return metadata_.description;
  }
  const Options& options() const { return options_; }
  uint64_t weights_version() const;
  // Maps the pages of products' weights that are still in the file. Kernels
  // prefetch them, which for a page that is not mapped is many times slower.
  void PageIn(const WeightSet& weights) const;
  const format::Preparation& preparation() const {
    return options_.device == Device::kCpu ? description().prepare_cpu
                                           : description().prepare_cuda;
  }
  const Backend& backend() const { return *backend_; }
  const std::vector<int64_t>& cpu_kernels() const { return cpu_kernels_; }

  std::shared_ptr<const WeightSet> weights() const;
  // Whether weights() would return `weights`, without taking a lock.
  bool IsCurrent(const WeightSet* weights) const {
    return current_.load(std::memory_order_relaxed) == weights;
  }

  // 0 for the first instance, and so on.
  uint64_t NumberInstance() { return instances_++; }

  void AddUser(WeightsUser* user) const;
  void RemoveUser(WeightsUser* user) const;

  // `values` has an element for each stored tensor; null leaves it as it is.
  Status ReplaceWeights(const std::vector<const AnyView*>& values);
  // The same for values in their stored layouts; one with no owner is left,
  // unless it is the caller's.
  Status Install(std::vector<StoredValue> next);
  // Whether it is a trainable weight from which the GPU derives nothing.
  bool CanReadOnGpu(size_t index) const;
  Status VerifyWeights() const;

 private:
  enum class Source : uint8_t { kLinked, kMappedFile, kCopiedFile };

  Status LoadSections(Result<std::vector<format::Section>> sections);
  Status RequireUncaptured() const;
  Status VerifyCode() const;
  Status StartCpu();
  Status StartCuda();
  Status MapWeights();
  void Publish(std::vector<StoredValue> stored);
  Status Place(size_t index, StoredValue* value) const;
  const format::Section& section(std::string_view tag) const {
    return *FindSection(sections_, tag);
  }

  NewBackend* new_cuda_backend_;
  Source source_ = Source::kLinked;
  Mapping file_;
  Mapping code_;
  Mapping zeros_;  // The first value of each state that the file leaves out.
  std::vector<format::Section> sections_;
  format::Metadata metadata_;
  Options options_;
  std::vector<int64_t> cpu_kernels_;
  std::unique_ptr<Backend> backend_;
  std::atomic<uint64_t> instances_{0};

  mutable std::mutex weights_mutex_;
  std::shared_ptr<const WeightSet> weights_;
  std::atomic<const WeightSet*> current_{nullptr};
  uint64_t weights_version_ = 0;  // Under `weights_mutex_`.

  mutable std::mutex users_mutex_;
  mutable std::unordered_set<WeightsUser*> users_;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_LOADED_PROGRAM_H_
