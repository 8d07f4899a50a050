#include "runtime/cuda/cuda_backend.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cuda/cuda_executor.h"
#include "runtime/cuda/gpu.h"

namespace ingot::cuda {
namespace {

using format::CudaImage;

// A cubin runs on later cards of its own major version, and PTX on all later
// cards. Any cubin beats PTX, which the driver must compile.
std::optional<size_t> ChooseImage(const std::vector<CudaImage>& images,
                                  int arch) {
  const auto merit = [&](size_t i) {
    return std::pair(!images[i].is_ptx, images[i].arch);
  };
  std::optional<size_t> best;
  for (size_t i = 0; i < images.size(); ++i) {
    const bool runs = images[i].arch <= arch &&
                      (images[i].is_ptx || images[i].arch / 10 == arch / 10);
    if (runs && (!best || merit(i) > merit(*best))) best = i;
  }
  return best;
}

Status UnlistedCard(const std::vector<CudaImage>& images, int arch) {
  const std::string card = "sm_" + std::to_string(arch);
  std::string listed;
  for (const CudaImage& image : images) {
    if (!listed.empty()) listed += ", ";
    listed += (image.is_ptx ? "compute_" : "sm_") + std::to_string(image.arch);
  }
  return {StatusCode::kUnsupported,
          "this GPU is " + card + ", but the program has code for " + listed +
              "; add " + card + " to cuda_archs (or --cuda-arch)"};
}

class CudaBackend final : public internal::Backend {
 public:
  explicit CudaBackend(std::shared_ptr<const Gpu> gpu)
      : gpu_(std::move(gpu)), driver_(gpu_->driver()) {}

  ~CudaBackend() override {
    gpu_->Discard([&] {
      for (const LoadedKernel& kernel : kernels_) {
        driver_.module_unload(kernel.module);
      }
    });
  }

  Status LoadKernels(const format::Metadata& metadata,
                     std::string_view images) {
    return gpu_->Inside([&]() -> Status {
      for (size_t i = 0; i < metadata.cuda_images.size(); ++i) {
        const format::CudaKernel& kernel = metadata.description.cuda_kernels[i];
        const std::optional<size_t> image =
            ChooseImage(kernel.images, gpu_->arch());
        if (!image) return UnlistedCard(kernel.images, gpu_->arch());
        INGOT_RETURN_IF_ERROR(RequireDriverFor(kernel.images[*image]));
        INGOT_RETURN_IF_ERROR(
            LoadKernel(kernel, kernel.images[*image].shared_bytes,
                       &images[metadata.cuda_images[i][*image].offset]));
      }
      return {};
    });
  }

  // Now, so that no program fails only when its first large input comes.
  Status LoadBlas() {
    const Result<const blas::Library*> library = blas::Library::Get();
    if (library.ok()) blas_ = *library;
    return library.status();
  }

  Result<std::unique_ptr<internal::Executor>> NewExecutor() const override {
    return NewCudaExecutor(gpu_, kernels_, blas_);
  }

  Result<internal::Placement> Allocate(int64_t bytes) const override {
    auto buffer = std::make_shared<GpuBuffer>(gpu_);
    INGOT_RETURN_IF_ERROR(gpu_->Inside([&] { return buffer->Reserve(bytes); }));
    return internal::Placement{buffer->address(), buffer};
  }

  Result<internal::Placement> Place(const std::byte* host,
                                    int64_t bytes) const override {
    Result<internal::Placement> placement = Allocate(bytes);
    if (!placement.ok() || bytes == 0) return placement;
    INGOT_RETURN_IF_ERROR(gpu_->Inside([&]() -> Status {
      constexpr std::string_view kDoing = "to copy the weights to the GPU";
      INGOT_RETURN_IF_ERROR(
          driver_.Check(driver_.upload(placement->address, host,
                                       static_cast<size_t>(bytes), nullptr),
                        kDoing));
      // Instances' streams do not wait for the default one.
      return driver_.Check(driver_.stream_synchronize(nullptr), kDoing);
    }));
    return placement;
  }

 private:
  Status RequireDriverFor(const CudaImage& image) const {
    Status status = driver_.Require(
        image.least_cuda, image.is_ptx ? "the program's PTX" : "the program");
    if (status.ok() || !image.is_ptx) return status;
    return {status.code(), status.message() + ", or add sm_" +
                               std::to_string(gpu_->arch()) +
                               " to cuda_archs (or --cuda-arch)"};
  }

  Status LoadKernel(const format::CudaKernel& described, int64_t shared_bytes,
                    const char* image) {
    const std::string doing = "to load the kernel " + described.name;
    Handle module = nullptr;
    INGOT_RETURN_IF_ERROR(
        driver_.Check(driver_.module_load(&module, image), doing));
    LoadedKernel& kernel = kernels_.emplace_back();
    kernel.name = described.name;
    kernel.module = module;
    const char* const symbol =
        described.symbol.empty() ? "ingot_kernel" : described.symbol.c_str();
    INGOT_RETURN_IF_ERROR(driver_.Check(
        driver_.module_get_function(&kernel.function, module, symbol), doing));
    kernel.shared_bytes = static_cast<unsigned>(shared_bytes);
    if (shared_bytes == 0) return {};
    return driver_.Check(
        driver_.function_set_attribute(kernel.function, kMostDynamicSharedBytes,
                                       static_cast<int>(shared_bytes)),
        doing);
  }

  std::shared_ptr<const Gpu> gpu_;
  const Driver& driver_;
  std::vector<LoadedKernel> kernels_;
  const blas::Library* blas_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<internal::Backend>> NewCudaBackend(
    const format::Metadata& metadata, std::string_view images, int ordinal) {
  Result<std::shared_ptr<const Gpu>> gpu = Gpu::Open(ordinal);
  if (!gpu.ok()) return gpu.status();
  auto backend = std::make_unique<CudaBackend>(std::move(*gpu));
  INGOT_RETURN_IF_ERROR(backend->LoadKernels(metadata, images));
  if (format::BlasUseOf(metadata.description) != format::BlasUse::kNone) {
    INGOT_RETURN_IF_ERROR(backend->LoadBlas());
  }
  return {std::move(backend)};
}

}  // namespace ingot::cuda
