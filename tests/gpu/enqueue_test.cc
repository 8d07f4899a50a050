// Instance::Enqueue from C++, on the emulator.

#include <cuda.h>
#include <gtest/gtest.h>

#include <array>
#include <string>

#include "runtime/program.h"

namespace ingot {
namespace {

constexpr std::array<float, 5> kInput = {1, 2, 3, 4, 5};

void* Pointer(CUdeviceptr address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as cudaMalloc gives it.
  return reinterpret_cast<void*>(address);
}

class EnqueueTest : public testing::Test {
 protected:
  void SetUp() override {
    CUcontext context = nullptr;
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
    ASSERT_EQ(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    ASSERT_EQ(cuMemAlloc(&x_, sizeof(kInput)), CUDA_SUCCESS);
    ASSERT_EQ(cuMemAlloc(&y_, 64), CUDA_SUCCESS);
    ASSERT_EQ(cuMemcpyHtoDAsync(x_, kInput.data(), sizeof(kInput), stream_),
              CUDA_SUCCESS);
    input_ = AnyView(DType::kF32, Pointer(x_), {1, 5});
  }

  Status Enqueue(void* result) {
    GpuCall call;
    call.stream = stream_;
    call.place_result = [&](size_t index, DType dtype, const Shape& shape) {
      EXPECT_TRUE(index == 0 && dtype == DType::kF32 && shape == (Shape{1, 3}));
      return result;
    };
    return instance_.Enqueue(0, &input_, 1, call);
  }

  Instance instance_ = Program::Load("examples/hello/classifier.ingot",
                                     {.device = Device::kCuda})
                           ->NewInstance()
                           .value();
  CUstream stream_ = nullptr;
  CUdeviceptr x_ = 0;
  CUdeviceptr y_ = 0;
  AnyView input_;
};

TEST_F(EnqueueTest, GivesWhatAHostCallGives) {
  ASSERT_TRUE(Enqueue(Pointer(y_)).ok());
  std::array<float, 3> y{};
  ASSERT_EQ(cuMemcpyDtoHAsync(y.data(), y_, sizeof(y), stream_), CUDA_SUCCESS);
  ASSERT_EQ(cuStreamSynchronize(stream_), CUDA_SUCCESS);
  const auto expected =
      instance_.Call("forward", {View<const float>(kInput, {1, 5})}).value();
  for (size_t i = 0; i < y.size(); ++i) {
    EXPECT_EQ(y[i], expected[0].data_as<float>()[i]);
  }
}

TEST_F(EnqueueTest, RefusesResultMemoryThatKernelsCannotUse) {
  alignas(16) std::array<float, 3> on_host{};
  for (void* result : {Pointer(0), Pointer(y_ + 4), Pointer(x_),
                       static_cast<void*>(on_host.data())}) {
    const Status status = Enqueue(result);
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_NE(status.message().find("result 0 needs memory of its own"),
              std::string::npos);
  }
  EXPECT_EQ(instance_.Enqueue(0, &input_, 1, {}).message(),
            "forward: place_result is not set");
}

TEST_F(EnqueueTest, RefusesAStridedInput) {
  input_.strides = Shape{0, 0};
  EXPECT_EQ(Enqueue(Pointer(y_)).message(),
            "forward: x is not row-major; make it contiguous");
}

}  // namespace
}  // namespace ingot
