#include <ATen/ops/arange.h>
#include <gtest/gtest.h>

#include "runtime/aten/adapter.h"
#include "tests/runtime/calls.h"

namespace ingot::aten {
namespace {

TEST(Aten, CallsOnStridedTensorsAndEachKindOfElement) {
  auto model = models::Calls::Load().value();
  const at::Tensor x = at::arange(96.0).view({3, 2, 4, 4}).transpose(2, 3);
  for (const at::Tensor& input :
       {x, at::arange(9), at::arange(9).to(at::kBFloat16),
        at::arange(9).gt(4)}) {
    const at::Tensor y = Call(model.instance(), "twice", {input})->at(0);
    EXPECT_EQ(y.scalar_type(), input.scalar_type());
    EXPECT_TRUE(y.equal(input.add(input)));
  }
}

TEST(Aten, SharesMemoryWithGeneratedMethods) {
  auto model = models::Calls::Load().value();
  const at::Tensor total = at::arange(3.0);
  const at::Tensor x = at::arange(3.0);
  Tensor<float> result =
      model.accumulate(*BorrowAs<float>(total), *BorrowAs<const float>(x))
          .value();
  const void* memory = result.data();
  const at::Tensor y = ToTensor(std::move(result));
  EXPECT_EQ(y.data_ptr(), memory);
  EXPECT_TRUE(total.equal(x.mul(2)));
  EXPECT_TRUE(y.equal(x.mul(4)));
}

TEST(Aten, RefusesWhatItWouldMisread) {
  const at::Tensor x = at::arange(3.0);
  EXPECT_EQ(BorrowAs<const int32_t>(x).status().message(),
            "a tensor has type f32, not i32");
  for (const at::Tensor& tensor :
       {at::Tensor(), x.to_sparse(), x.to(at::kMeta)}) {
    EXPECT_EQ(Borrow(tensor).status().message(),
              "a tensor is not dense and in host memory");
  }
  EXPECT_EQ(Borrow(x._neg_view()).status().message(),
            "a tensor is lazily negated; call resolve_neg()");
  EXPECT_EQ(Borrow(x.to(at::kComplexFloat)).status().message(),
            "no program takes a tensor of type ComplexFloat");
}

}  // namespace
}  // namespace ingot::aten
