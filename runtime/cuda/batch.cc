#include "runtime/cuda/batch.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <string_view>

#include "runtime/format/validate.h"

namespace ingot::cuda {
namespace {

constexpr auto kSettings = static_cast<size_t>(format::kCudaLaunchSettings);

}  // namespace

void Batch::Clear() {
  kernels_.clear();
  starts_.resize(1);
  words_.clear();
}

void Batch::Add(const LoadedKernel& kernel, const int64_t* arguments,
                size_t count) {
  kernels_.push_back(&kernel);
  words_.insert(words_.end(), arguments, arguments + count);
  starts_.push_back(words_.size());
}

void Batch::Add(const format::BlasProduct& product, DType dtype, bool in_tf32) {
  kernels_.push_back(nullptr);
  words_.insert(words_.end(), {static_cast<int64_t>(dtype), in_tf32 ? 1 : 0});
  const size_t first = words_.size();
  words_.resize(first + format::kBlasProductFields);
  std::memcpy(&words_[first], &product, sizeof(product));
  starts_.push_back(words_.size());
}

bool Batch::HasArgumentsOf(const Batch& other, size_t launch) const {
  return std::equal(words_.data() + starts_[launch],
                    words_.data() + starts_[launch + 1],
                    other.words_.data() + starts_[launch]);
}

size_t Batch::HashOfArguments() const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(words_.data()),
       words_.size() * sizeof(int64_t)});
}

KernelCall Batch::CallOf(size_t launch) {
  KernelCall call;
  call.function = kernels_[launch]->function;
  const size_t start = starts_[launch];
  for (size_t i = 0; i < kSettings; ++i) {
    call.settings[i] = static_cast<unsigned>(words_[start + i]);
  }
  call.settings.back() += kernels_[launch]->shared_bytes;
  parameters_.clear();
  for (size_t i = start + kSettings; i < starts_[launch + 1]; ++i) {
    parameters_.push_back(&words_[i]);
  }
  call.parameters = parameters_.data();
  return call;
}

Status Batch::Launch(size_t launch, const Driver& driver, BlasMultiplier* blas,
                     Handle stream) {
  if (!IsKernel(launch)) {
    const int64_t* const words = &words_[starts_[launch]];
    format::BlasProduct product{};
    std::memcpy(&product, words + 2, sizeof(product));
    return blas->Multiply(product, static_cast<DType>(words[0]), words[1] != 0,
                          stream);
  }
  const KernelCall call = CallOf(launch);
  const auto [x, y, z, block_x, block_y, block_z, shared] = call.settings;
  const Code code =
      driver.launch(call.function, x, y, z, block_x, block_y, block_z, shared,
                    stream, call.parameters, nullptr);
  if (code == kSuccess) return {};
  return driver.Failure(code, "to launch " + kernels_[launch]->name);
}

}  // namespace ingot::cuda
