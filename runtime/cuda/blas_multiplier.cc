#include "runtime/cuda/blas_multiplier.h"

#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

namespace ingot::cuda {
namespace {

using Operand = format::BlasProduct::Operand;

constexpr size_t kMostSolutions = 4096;
// Stands for any bias, whose alignment is all that the choice depends on.
constexpr int64_t kAlignedAddress = 16;
constexpr std::string_view kDescribing = "to describe a product";

// As NVIDIA recommends.
int64_t WorkspaceBytes(int arch) { return int64_t{arch >= 90 ? 32 : 4} << 20; }

// Of every row's start. Buffers promise 16 bytes; to claim more would let the
// allocator choose the algorithm, and so the rounding.
int64_t Alignment(const Operand& matrix, DType dtype) {
  const int64_t bits =
      16 | matrix.address |
      (matrix.stride | matrix.batch_stride) * DTypeBytes(dtype);
  return bits & -bits;
}

Operand ResultOf(const format::BlasProduct& product) {
  return {product.result, 0, product.columns, product.rows * product.columns};
}

int TypeOf(DType dtype) {
  if (dtype == DType::kF32) return blas::kF32;
  return dtype == DType::kF16 ? blas::kF16 : blas::kBF16;
}

template <typename Descriptor, typename Value>
Code Set(Code (*set)(Descriptor*, int, const void*, size_t),
         Descriptor& descriptor, blas::Attribute<Value> attribute,
         int64_t value) {
  const auto typed = static_cast<Value>(value);
  return set(&descriptor, attribute.number, &typed, sizeof(typed));
}

}  // namespace

bool BlasMultiplier::Problem::operator<(const Problem& other) const {
  static_assert(std::has_unique_object_representations_v<Problem>);
  return std::memcmp(this, &other, sizeof(Problem)) < 0;
}

BlasMultiplier::BlasMultiplier(const std::shared_ptr<const Gpu>& gpu,
                               const blas::Library& library)
    : gpu_(gpu),
      library_(library),
      workspace_bytes_(WorkspaceBytes(gpu->arch())),
      workspace_(gpu) {}

BlasMultiplier::~BlasMultiplier() {
  if (handle_ != nullptr) gpu_->Discard([&] { library_.destroy(handle_); });
}

Status BlasMultiplier::Start() {
  Handle made = nullptr;
  INGOT_RETURN_IF_ERROR(library_.Check(library_.create(&made), "to start"));
  handle_ = made;
  return workspace_.Reserve(workspace_bytes_);
}

Status BlasMultiplier::Multiply(const format::BlasProduct& product, DType dtype,
                                bool in_tf32, Handle stream) {
  Problem problem{product, TypeOf(dtype),
                  in_tf32 ? blas::kComputeTf32 : blas::kComputeF32};
  problem.product.left.address = Alignment(product.left, dtype);
  problem.product.right.address = Alignment(product.right, dtype);
  problem.product.result = Alignment(
      ResultOf(product), product.rounds_result != 0 ? dtype : DType::kF32);
  problem.product.bias = product.bias != 0 ? kAlignedAddress : 0;
  auto known = solutions_.find(problem);
  if (known == solutions_.end()) {
    Solution found{};
    INGOT_RETURN_IF_ERROR(Describe(problem, found));
    INGOT_RETURN_IF_ERROR(ChooseAlgorithm(problem, found));
    if (solutions_.size() == kMostSolutions) solutions_.clear();
    known = solutions_.emplace(problem, found).first;
  }
  Solution& solution = known->second;
  if (product.bias != 0) {
    INGOT_RETURN_IF_ERROR(
        library_.Check(Set(library_.operation_set, solution.operation,
                           blas::kBias, product.bias),
                       kDescribing));
  }
  const float one = 1;
  const float zero = 0;
  return library_.Check(
      library_.multiply(
          handle_, &solution.operation, &one, product.right.address,
          &solution.a, product.left.address, &solution.b, &zero, product.result,
          &solution.result, product.result, &solution.result,
          &solution.algorithm, workspace_.address(),
          static_cast<size_t>(workspace_bytes_), stream),
      "to multiply");
}

Status BlasMultiplier::Describe(const Problem& problem,
                                Solution& solution) const {
  const format::BlasProduct& product = problem.product;
  const auto check = [&](Code code) {
    return library_.Check(code, kDescribing);
  };
  const auto lay_out = [&](blas::Layout& layout, int type,
                           const Operand& matrix, uint64_t rows,
                           uint64_t columns) -> Status {
    if (matrix.is_column_major == 0) std::swap(rows, columns);
    INGOT_RETURN_IF_ERROR(check(library_.layout_init(
        &layout, sizeof(layout), type, rows, columns, matrix.stride)));
    if (product.batch == 1) return {};
    INGOT_RETURN_IF_ERROR(check(
        Set(library_.layout_set, layout, blas::kBatchCount, product.batch)));
    return check(Set(library_.layout_set, layout, blas::kBatchStride,
                     matrix.batch_stride));
  };
  INGOT_RETURN_IF_ERROR(lay_out(solution.a, problem.type, product.right,
                                product.depth, product.columns));
  INGOT_RETURN_IF_ERROR(lay_out(solution.b, problem.type, product.left,
                                product.rows, product.depth));
  INGOT_RETURN_IF_ERROR(lay_out(
      solution.result, product.rounds_result != 0 ? problem.type : blas::kF32,
      ResultOf(product), product.rows, product.columns));
  blas::Operation& operation = solution.operation;
  INGOT_RETURN_IF_ERROR(check(library_.operation_init(
      &operation, sizeof(operation), problem.compute_type, blas::kF32)));
  if (product.bias != 0) {
    INGOT_RETURN_IF_ERROR(check(Set(library_.operation_set, operation,
                                    blas::kEpilogue, blas::kAddBias)));
    INGOT_RETURN_IF_ERROR(check(
        Set(library_.operation_set, operation, blas::kBias, product.bias)));
  }
  INGOT_RETURN_IF_ERROR(
      check(Set(library_.operation_set, operation, blas::kTransposeA,
                product.right.is_column_major)));
  return check(Set(library_.operation_set, operation, blas::kTransposeB,
                   product.left.is_column_major));
}

Status BlasMultiplier::ChooseAlgorithm(const Problem& problem,
                                       Solution& solution) const {
  const format::BlasProduct& product = problem.product;
  blas::Preference preference{};
  const auto prefer = [&](auto attribute, int64_t value) {
    return library_.Check(
        Set(library_.preference_set, preference, attribute, value),
        kDescribing);
  };
  INGOT_RETURN_IF_ERROR(library_.Check(
      library_.preference_init(&preference, sizeof(preference)), kDescribing));
  INGOT_RETURN_IF_ERROR(prefer(blas::kMostWorkspaceBytes, workspace_bytes_));
  INGOT_RETURN_IF_ERROR(prefer(blas::kAlignmentOfA, product.right.address));
  INGOT_RETURN_IF_ERROR(prefer(blas::kAlignmentOfB, product.left.address));
  INGOT_RETURN_IF_ERROR(prefer(blas::kAlignmentOfC, product.result));
  INGOT_RETURN_IF_ERROR(prefer(blas::kAlignmentOfD, product.result));

  blas::Suggestion best{};
  int count = 0;
  Code code = library_.suggest(handle_, &solution.operation, &solution.a,
                               &solution.b, &solution.result, &solution.result,
                               &preference, 1, &best, &count);
  if (code == kSuccess) code = count == 0 ? blas::kNotSupported : best.state;
  solution.algorithm = best.algorithm;
  if (code == kSuccess) return {};
  const Status failure = library_.Check(
      code, "to find a way to multiply [" + std::to_string(product.rows) +
                ", " + std::to_string(product.depth) + "] by [" +
                std::to_string(product.depth) + ", " +
                std::to_string(product.columns) + "]");
  return {failure.code(),
          failure.message() + "; build without cuda_blas (--cuda-blas)"};
}

}  // namespace ingot::cuda
