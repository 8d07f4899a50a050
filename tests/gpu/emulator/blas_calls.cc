// A stand-in for the few calls of cuBLASLt that programs make. It takes the
// strictest algorithm that the caller's preferences allow. Its numbers are
// cublasLt.h's, which is in too large a package to include.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/gpu/emulator/device.h"

namespace ingot::emulator {
namespace {

enum class BlasStatus : int32_t {
  kSuccess = 0,
  kInvalidValue = 7,
  kExecutionFailed = 13,
  kNotSupported = 15
};
enum class Type : int32_t { kF32 = 0, kF16 = 2, kBF16 = 14 };
enum class Compute : int32_t { kF32 = 68, kTf32 = 77 };

constexpr uint32_t kNoEpilogue = 1;
constexpr uint32_t kAddsBias = 4;
constexpr uint64_t kInitialised = 0x1D17'1A11'5ED0'B1A5;

struct Layout {
  int64_t ElementBytes() const { return type == Type::kF32 ? 4 : 2; }
  int64_t Bytes() const {
    return ElementBytes() *
           ((batch - 1) * batch_stride + (columns - 1) * stride + rows);
  }

  uint64_t mark = kInitialised;
  Type type = Type::kF32;
  int32_t batch = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;
  int64_t batch_stride = 0;
};

struct Operation {
  uint64_t mark = kInitialised;
  Compute compute = Compute::kF32;
  int32_t transposes_a = 0;
  int32_t transposes_b = 0;
  uint32_t epilogue = kNoEpilogue;
  uint64_t bias = 0;
};

// An algorithm is the preference that it was chosen for.
struct Preference {
  uint64_t mark = kInitialised;
  uint64_t workspace_bytes = 0;
  uint32_t alignments[4] = {256, 256, 256, 256};  // Of A, B, C and D.
};

struct Suggestion {
  alignas(Preference) std::byte algorithm[64];
  size_t workspace_bytes;
  BlasStatus state;
  float waves;
  int reserved[4];
};

auto& handles = *new Table<int, void*>;  // Each one's device.

void RequireValid(bool holds, const char* message) {
  Require(holds, CUDA_ERROR_INVALID_VALUE, message);
}

BlasStatus BlasCall(const std::string& name,
                    const std::function<void(State&)>& body) {
  static const auto& statuses = *new std::map<CUresult, BlasStatus>{
      {CUDA_SUCCESS, BlasStatus::kSuccess},
      {CUDA_ERROR_INVALID_VALUE, BlasStatus::kInvalidValue},
      {CUDA_ERROR_NOT_SUPPORTED, BlasStatus::kNotSupported}};
  const auto found = statuses.find(Call(name, body));
  return found == statuses.end() ? BlasStatus::kExecutionFailed : found->second;
}

template <typename Descriptor>
Descriptor& Initialised(Descriptor* descriptor) {
  RequireValid(descriptor != nullptr && descriptor->mark == kInitialised,
               "a descriptor was not initialised");
  return *descriptor;
}

template <typename Value>
void Assign(Value& field, const void* value, size_t bytes) {
  RequireValid(bytes == sizeof(field), "the attribute has another size");
  std::memcpy(&field, value, bytes);
}

void RequireUsable(void* handle) {
  RequireValid(*handles[handle] == State::CurrentDevice(),
               "the handle is another device's");
}

// D = op(A) op(B).
struct Product {
  void Check() const {
    for (const Layout& matrix : {a, b, d}) {
      RequireValid(matrix.batch == d.batch, "the batch counts differ");
      RequireValid(matrix.stride >= matrix.rows && matrix.batch_stride >= 0,
                   "a matrix overlaps itself, or has a negative stride");
      Require(std::min({matrix.rows, matrix.columns, int64_t{d.batch}}) > 0 &&
                  std::max(matrix.stride, matrix.columns) <= INT32_MAX &&
                  d.batch <= 65535,
              CUDA_ERROR_NOT_SUPPORTED, "a size is outside cuBLASLt's limits");
    }
    RequireValid(d.batch == 1 || d.batch_stride >= d.stride * d.columns,
                 "the results overlap");
    const auto [of_a, of_b] =
        std::pair(operation.transposes_a, operation.transposes_b);
    RequireValid((of_a | of_b | 1) == 1, "no such transposition is emulated");
    RequireValid((of_a == 1 ? a.columns : a.rows) == d.rows &&
                     (of_b == 1 ? b.rows : b.columns) == d.columns &&
                     (of_b == 1 ? b.columns : b.rows) == Depth(),
                 "the shapes do not fit");
    Require(a.type == b.type && (d.type == Type::kF32 || d.type == a.type) &&
                (operation.epilogue == kNoEpilogue ||
                 (operation.epilogue == kAddsBias && d.type == a.type)) &&
                (operation.compute == Compute::kF32 || a.type == Type::kF32),
            CUDA_ERROR_NOT_SUPPORTED, "these types do not go together");
  }

  int64_t Depth() const {
    return operation.transposes_a == 1 ? a.rows : a.columns;
  }

  float Stored(const std::byte* first, int64_t index) const {
    if (a.type == Type::kF32)
      return reinterpret_cast<const float*>(first)[index];
    if (a.type == Type::kF16)
      return static_cast<float>(
          reinterpret_cast<const _Float16*>(first)[index]);
    return std::bit_cast<float>(
        uint32_t{reinterpret_cast<const uint16_t*>(first)[index]} << 16);
  }

  float Element(const std::byte* first, int64_t index) const {
    const float value = Stored(first, index);
    if (operation.compute != Compute::kTf32) return value;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) &
                                ~0x1FFFU);
  }

  void Store(std::byte* first, int64_t index, float value) const {
    const auto bits = std::bit_cast<uint32_t>(value);
    if (d.type == Type::kF32) {
      reinterpret_cast<float*>(first)[index] = value;
    } else if (d.type == Type::kF16) {
      reinterpret_cast<_Float16*>(first)[index] = static_cast<_Float16>(value);
    } else {
      reinterpret_cast<uint16_t*>(first)[index] =
          (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
  }

  // op(matrix), dense and column-major.
  std::vector<float> Read(const Layout& matrix, bool transposes,
                          const std::byte* first, int64_t batch) const {
    std::vector<float> dense(matrix.rows * matrix.columns);
    for (int64_t j = 0; j < matrix.columns; ++j) {
      for (int64_t i = 0; i < matrix.rows; ++i) {
        dense[transposes ? i * matrix.columns + j : j * matrix.rows + i] =
            Element(first, batch * matrix.batch_stride + j * matrix.stride + i);
      }
    }
    return dense;
  }

  void Run(const std::byte* first_a, const std::byte* first_b,
           const std::byte* bias, std::byte* first_d) const {
    const int64_t depth = Depth();
    for (int64_t batch = 0; batch < d.batch; ++batch) {
      const auto left = Read(a, operation.transposes_a == 1, first_a, batch);
      const auto right = Read(b, operation.transposes_b == 1, first_b, batch);
      for (int64_t j = 0; j < d.columns; ++j) {
        std::vector<double> sums(d.rows);
        for (int64_t k = 0; k < depth; ++k) {
          const double factor = right[j * depth + k];
          for (int64_t i = 0; i < d.rows; ++i) {
            sums[i] += left[k * d.rows + i] * factor;
          }
        }
        for (int64_t i = 0; i < d.rows; ++i) {
          const auto sum = static_cast<float>(sums[i]);
          Store(first_d, batch * d.batch_stride + j * d.stride + i,
                bias == nullptr ? sum : sum + Stored(bias, i));
        }
      }
    }
  }

  Operation operation;
  Layout a;
  Layout b;
  Layout d;
};

Product CheckedProduct(Operation* operation, Layout* a, Layout* b, Layout* c,
                       Layout* d) {
  Require(c == d, CUDA_ERROR_NOT_SUPPORTED, "a separate C is not emulated");
  const Product product{Initialised(operation), Initialised(a), Initialised(b),
                        Initialised(d)};
  product.Check();
  return product;
}

void RequireAligned(uint64_t address, const Layout& matrix, uint32_t bytes) {
  const int64_t strides = matrix.stride | matrix.batch_stride;
  Require(bytes >= matrix.ElementBytes() && std::has_single_bit(bytes) &&
              (address | strides * matrix.ElementBytes()) % bytes == 0,
          CUDA_ERROR_NOT_SUPPORTED,
          "a matrix is less aligned than the algorithm was told");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
extern "C" {

const char* cublasLtGetStatusName(BlasStatus status) {
  if (status == BlasStatus::kInvalidValue) return "CUBLAS_STATUS_INVALID_VALUE";
  return status == BlasStatus::kNotSupported ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                             : "CUBLAS_STATUS_EXECUTION_FAILED";
}

BlasStatus cublasLtCreate(void** handle) {
  return BlasCall("cublasLtCreate", [&](State&) {
    *handle = handles.Add(std::make_shared<int>(State::CurrentDevice()));
  });
}

BlasStatus cublasLtDestroy(void* handle) {
  return BlasCall("cublasLtDestroy", [&](State&) {
    RequireUsable(handle);
    handles.Remove(handle);
  });
}

BlasStatus cublasLtMatmulDescInit_internal(Operation* operation, size_t bytes,
                                           Compute compute, Type scale) {
  return BlasCall("cublasLtMatmulDescInit", [&](State&) {
    RequireValid(bytes == 256, "the descriptor has another size");
    Require((compute == Compute::kF32 || compute == Compute::kTf32) &&
                scale == Type::kF32,
            CUDA_ERROR_NOT_SUPPORTED, "only sums in f32 are emulated");
    *operation = {.compute = compute};
  });
}

BlasStatus cublasLtMatmulDescSetAttribute(Operation* operation, int attribute,
                                          const void* value, size_t bytes) {
  return BlasCall("cublasLtMatmulDescSetAttribute", [&](State&) {
    Operation& it = Initialised(operation);
    if (attribute == 7) return Assign(it.epilogue, value, bytes);
    if (attribute == 8) return Assign(it.bias, value, bytes);
    RequireValid(attribute == 3 || attribute == 4, "it is not emulated");
    Assign(attribute == 3 ? it.transposes_a : it.transposes_b, value, bytes);
  });
}

BlasStatus cublasLtMatrixLayoutInit_internal(Layout* layout, size_t bytes,
                                             Type type, int64_t rows,
                                             int64_t columns, int64_t stride) {
  return BlasCall("cublasLtMatrixLayoutInit", [&](State&) {
    RequireValid(bytes == 64, "the descriptor has another size");
    Require(type == Type::kF32 || type == Type::kF16 || type == Type::kBF16,
            CUDA_ERROR_NOT_SUPPORTED, "this type is not emulated");
    *layout = {
        .type = type, .rows = rows, .columns = columns, .stride = stride};
  });
}

BlasStatus cublasLtMatrixLayoutSetAttribute(Layout* layout, int attribute,
                                            const void* value, size_t bytes) {
  return BlasCall("cublasLtMatrixLayoutSetAttribute", [&](State&) {
    if (attribute == 5) return Assign(Initialised(layout).batch, value, bytes);
    RequireValid(attribute == 6, "it is not emulated");
    Assign(Initialised(layout).batch_stride, value, bytes);
  });
}

BlasStatus cublasLtMatmulPreferenceInit_internal(Preference* preference,
                                                 size_t bytes) {
  return BlasCall("cublasLtMatmulPreferenceInit", [&](State&) {
    RequireValid(bytes == 64, "the descriptor has another size");
    *preference = {};
  });
}

BlasStatus cublasLtMatmulPreferenceSetAttribute(Preference* preference,
                                                int attribute,
                                                const void* value,
                                                size_t bytes) {
  return BlasCall("cublasLtMatmulPreferenceSetAttribute", [&](State&) {
    Preference& it = Initialised(preference);
    if (attribute == 1) return Assign(it.workspace_bytes, value, bytes);
    RequireValid(attribute >= 5 && attribute <= 8, "it is not emulated");
    Assign(it.alignments[attribute - 5], value, bytes);
  });
}

BlasStatus cublasLtMatmulAlgoGetHeuristic(void* handle, Operation* operation,
                                          Layout* a, Layout* b, Layout* c,
                                          Layout* d, Preference* preference,
                                          int most, Suggestion* suggestions,
                                          int* count) {
  return BlasCall("cublasLtMatmulAlgoGetHeuristic", [&](State&) {
    RequireUsable(handle);
    RequireValid(most > 0, "no algorithm was asked for");
    CheckedProduct(operation, a, b, c, d);
    *count = Setting("ALGORITHMS", 1) > 0 ? 1 : 0;
    if (*count == 0) return;
    *suggestions = {.workspace_bytes = Initialised(preference).workspace_bytes};
    std::memcpy(suggestions->algorithm, preference, sizeof(*preference));
  });
}

BlasStatus cublasLtMatmul(void* handle, Operation* operation,
                          const float* alpha, uint64_t a, Layout* layout_a,
                          uint64_t b, Layout* layout_b, const float* beta,
                          uint64_t c, Layout* layout_c, uint64_t d,
                          Layout* layout_d, const Preference* algorithm,
                          uint64_t workspace, size_t workspace_bytes,
                          CUstream stream) {
  return BlasCall("cublasLtMatmul", [&](State& state) {
    RequireUsable(handle);
    const Product product =
        CheckedProduct(operation, layout_a, layout_b, layout_c, layout_d);
    Require(*alpha == 1 && *beta == 0 && c == d, CUDA_ERROR_NOT_SUPPORTED,
            "only a plain product is emulated");
    const Preference& needs = Initialised(algorithm);
    RequireAligned(a, product.a, needs.alignments[0]);
    RequireAligned(b, product.b, needs.alignments[1]);
    RequireAligned(c, product.d, needs.alignments[2]);
    RequireAligned(d, product.d, needs.alignments[3]);
    RequireValid(
        workspace % 256 == 0 && workspace_bytes >= needs.workspace_bytes,
        "the workspace is misaligned, or too small");
    const uint64_t end = d + product.d.Bytes();
    RequireValid((a >= end || a + product.a.Bytes() <= d) &&
                     (b >= end || b + product.b.Bytes() <= d),
                 "the result overlaps an operand");
    state.StreamOf(stream)->Submit([=, &memory = state.memory] {
      if (workspace_bytes > 0) memory.At(workspace, workspace_bytes);
      product.Run(memory.At(a, product.a.Bytes()),
                  memory.At(b, product.b.Bytes()),
                  product.operation.epilogue == kAddsBias
                      ? memory.At(product.operation.bias,
                                  product.d.rows * product.d.ElementBytes())
                      : nullptr,
                  memory.At(d, product.d.Bytes()));
    });
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace ingot::emulator
