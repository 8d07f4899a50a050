#include "runtime/internal/loaded_program.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/format/weight_layout.h"
#include "runtime/internal/code_choice.h"
#include "runtime/internal/cpu_backend.h"
#include "runtime/internal/host_cpu.h"
#include "runtime/internal/usable_cpus.h"

namespace ingot::internal {
namespace {

constexpr int kMaxThreads = 1024;

bool HasCudaPlans(const format::Description& description) {
  for (const format::Entry& entry : description.entries) {
    for (const format::Variant& variant : entry.variants) {
      if (variant.cuda.instructions.empty()) return false;
    }
  }
  return true;
}

}  // namespace

Status LoadedProgram::Load(const std::string& path, const Options& options) {
  source_ = options.map_file ? Source::kMappedFile : Source::kCopiedFile;
  Result<Mapping> file =
      options.map_file ? Mapping::OfFile(path) : Mapping::CopyOfFile(path);
  if (!file.ok()) return file.status();
  file_ = std::move(*file);
  options_ = options;
  return LoadSections(format::ReadSections(file_.bytes())).WithContext(path);
}

Status LoadedProgram::Load(const format::LinkedProgram& linked,
                           const Options& options) {
  options_ = options;
  return LoadSections(format::ReadSections(linked));
}

Status LoadedProgram::LoadSections(
    Result<std::vector<format::Section>> sections) {
  if (options_.threads < 0 || options_.threads > kMaxThreads) {
    return {StatusCode::kInvalidArgument,
            "threads = " + std::to_string(options_.threads) +
                " is outside 0.." + std::to_string(kMaxThreads)};
  }
  if (!sections.ok()) return sections.status();
  sections_ = std::move(*sections);
  if (source_ == Source::kCopiedFile) {
    INGOT_RETURN_IF_ERROR(format::VerifyFile(file_.bytes(), sections_));
  }
  Result<format::Metadata> metadata = format::ReadMetadata(sections_);
  if (!metadata.ok()) return metadata.status();
  metadata_ = std::move(*metadata);
  if (source_ != Source::kCopiedFile) INGOT_RETURN_IF_ERROR(VerifyCode());
  INGOT_RETURN_IF_ERROR(options_.device == Device::kCpu ? StartCpu()
                                                        : StartCuda());
  return MapWeights();
}

Status LoadedProgram::VerifyCode() const {
  // Linked code is part of the executable, where debuggers put breakpoints.
  if (source_ != Source::kLinked) {
    INGOT_RETURN_IF_ERROR(VerifySection(section(format::kCpuCodeTag)));
  }
  return VerifySection(section(format::kCudaCodeTag));
}

Status LoadedProgram::StartCpu() {
  const Result<CodeChoice> choice =
      ChooseCode(description().cpu_targets, HostCpu(), options_.max_cpu_level);
  if (!choice.ok()) return choice.status();
  options_.max_cpu_level = choice->level;

  std::string_view code = section(format::kCpuCodeTag).bytes();
  if (source_ != Source::kLinked) {
    Result<Mapping> executable = Mapping::OfCode(code);
    if (!executable.ok()) return executable.status();
    code_ = std::move(*executable);
    code = code_.bytes();
  }
  for (const auto& extents : metadata_.cpu_code) {
    cpu_kernels_.push_back(
        AddressOf(code.data() + extents[choice->target].offset));
  }
  const int cpus = UsableCpus();
  if (options_.threads == 0) options_.threads = std::min(cpus, kMaxThreads);
  backend_ = NewCpuBackend(cpu_kernels_, options_.threads, cpus);
  return {};
}

Status LoadedProgram::StartCuda() {
  if (new_cuda_backend_ == nullptr || !HasCudaPlans(description())) {
    return {StatusCode::kUnsupported,
            "the program has no CUDA code; build it with cuda_archs (or "
            "--cuda-arch), or use the device cpu"};
  }
  options_.threads = 1;
  Result<std::unique_ptr<Backend>> backend = new_cuda_backend_(
      metadata_, section(format::kCudaCodeTag).bytes(), options_.cuda_device);
  if (!backend.ok()) return backend.status();
  backend_ = std::move(*backend);
  return {};
}

Status LoadedProgram::MapWeights() {
  const auto tensors = format::LocateStoredTensors(description(), sections_);
  if (!tensors.ok()) return tensors.status();
  const auto bytes_of = [&](size_t index) {
    return static_cast<size_t>(StoredBytes(StoredTensor(description(), index)));
  };
  size_t most_zeros = 0;
  for (size_t index = 0; index < tensors->size(); ++index) {
    if ((*tensors)[index] == nullptr)
      most_zeros = std::max(most_zeros, bytes_of(index));
  }
  Result<Mapping> zeros = Mapping::OfZeros(most_zeros);
  if (!zeros.ok()) return zeros.status();
  zeros_ = std::move(*zeros);

  std::vector<StoredValue> weights(tensors->size());
  for (size_t index = 0; index < weights.size(); ++index) {
    StoredValue& value = weights[index];
    value.is_zero = (*tensors)[index] == nullptr;
    value.host = value.is_zero ? zeros_.data() : (*tensors)[index];
    if (value.is_zero) continue;
    if (source_ != Source::kLinked) {
      // Its memory goes back once no set of weights holds it.
      value.owner = {value.host,
                     [this, bytes = bytes_of(index)](const void* host) {
                       file_.Evict(host, bytes);
                     }};
    }
    INGOT_RETURN_IF_ERROR(Place(index, &value));
  }
  Publish(std::move(weights));
  return {};
}

void LoadedProgram::Publish(std::vector<StoredValue> stored) {
  auto weights = std::make_shared<WeightSet>();
  weights->stored = std::move(stored);
  ++weights_version_;
  weights_ = std::move(weights);
  current_ = weights_.get();
}

Status LoadedProgram::Place(size_t index, StoredValue* value) const {
  if (index >= description().weights.size()) {
    // Or an empty key-value cache would take its memory twice.
    value->is_zero = EvictIfZero(
        value->host,
        static_cast<size_t>(StoredBytes(StoredTensor(description(), index))));
    return {};
  }
  Result<Placement> placement = backend_->Place(
      value->host, format::StoredBytes(description().weights[index]));
  if (!placement.ok()) return placement.status();
  value->placement = std::move(*placement);
  return {};
}

std::shared_ptr<const WeightSet> LoadedProgram::weights() const {
  const std::lock_guard<std::mutex> lock(weights_mutex_);
  return weights_;
}

void LoadedProgram::PageIn(const WeightSet& weights) const {
  // A larger one may be a table, of which calls read little.
  constexpr int64_t kMostBytes = int64_t{256} << 20;
  if (weights.is_paged_in.exchange(true) || source_ == Source::kCopiedFile ||
      options_.device != Device::kCpu) {
    return;
  }
  for (size_t index = 0; index < description().weights.size(); ++index) {
    const format::Weight& weight = description().weights[index];
    const int64_t bytes = StoredBytes(weight);
    if (weight.layout != format::Layout::kRowMajor && bytes <= kMostBytes)
      Populate(weights.stored[index].host, static_cast<size_t>(bytes));
  }
}

uint64_t LoadedProgram::weights_version() const {
  const std::lock_guard<std::mutex> lock(weights_mutex_);
  return weights_version_;
}

Status LoadedProgram::ReplaceWeights(
    const std::vector<const AnyView*>& values) {
  std::vector<StoredValue> next(values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    if (values[index] == nullptr) continue;
    const format::Weight& weight = format::StoredTensor(description(), index);
    auto buffer = std::make_shared<Buffer>();
    INGOT_RETURN_IF_ERROR(buffer->Reserve(format::StoredBytes(weight)));
    INGOT_RETURN_IF_ERROR(StoreWeight(weight, *values[index], buffer->data()));
    next[index].host = buffer->data();
    next[index].owner = std::move(buffer);
  }
  return Install(std::move(next));
}

Status LoadedProgram::RequireUncaptured() const {
  const std::lock_guard<std::mutex> lock(users_mutex_);
  for (const WeightsUser* user : users_) {
    if (!user->IsCaptured()) continue;
    return {StatusCode::kUnsupported,
            "a call was captured in a CUDA graph, which would go on with the "
            "old weights; load the program again, or change the weights before "
            "the capture"};
  }
  return {};
}

Status LoadedProgram::Install(std::vector<StoredValue> next) {
  INGOT_RETURN_IF_ERROR(RequireUncaptured());
  for (size_t index = 0; index < next.size(); ++index) {
    if (next[index].owner) INGOT_RETURN_IF_ERROR(Place(index, &next[index]));
  }
  // Outlives the locks, so that calls do not wait while it is freed.
  std::shared_ptr<const WeightSet> old;
  {
    const std::lock_guard<std::mutex> lock(weights_mutex_);
    old = weights_;
    for (size_t index = 0; index < next.size(); ++index) {
      if (!next[index].owner && !next[index].is_callers())
        next[index] = old->stored[index];
    }
    Publish(std::move(next));
  }
  const std::lock_guard<std::mutex> lock(users_mutex_);
  for (WeightsUser* user : users_) user->DropOldWeightsIfIdle();
  return {};
}

bool LoadedProgram::CanReadOnGpu(size_t index) const {
  const auto& steps = description().prepare_cuda.plan.instructions;
  return options_.device == Device::kCuda &&
         index < description().weights.size() &&
         description().weights[index].trainable &&
         std::none_of(
             steps.begin(), steps.end(),
             [&](const format::Instruction& step) {
               return step.opcode == format::Opcode::kWeightAddress &&
                      static_cast<size_t>(step.b) == index;
             });
}

void LoadedProgram::AddUser(WeightsUser* user) const {
  const std::lock_guard<std::mutex> lock(users_mutex_);
  users_.insert(user);
}

void LoadedProgram::RemoveUser(WeightsUser* user) const {
  const std::lock_guard<std::mutex> lock(users_mutex_);
  users_.erase(user);
}

Status LoadedProgram::VerifyWeights() const {
  // Loading checked the copy, which no longer holds weights that were replaced.
  if (source_ == Source::kCopiedFile) return {};
  return VerifySection(section(format::kWeightsTag));
}

}  // namespace ingot::internal
