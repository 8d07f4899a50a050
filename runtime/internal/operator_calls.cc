#include "runtime/internal/operator_calls.h"

#include <algorithm>
#include <atomic>
#include <string>

#include "runtime/dtype.h"
#include "runtime/format/container.h"
#include "runtime/format/operator_text.h"

namespace ingot::internal {
namespace {

using format::Opcode;

std::atomic<const OperatorLibrary*> chosen_library = nullptr;

bool IsDType(int64_t number) { return number >= 0 && number < kDTypeCount; }

int64_t BytesOf(const Operand& tensor) {
  auto bytes =
      static_cast<uint64_t>(DTypeBytes(static_cast<DType>(tensor.dtype)));
  for (int64_t i = 0; i < tensor.rank; ++i) {
    bytes *= static_cast<uint64_t>(tensor.shape[i]);
  }
  return static_cast<int64_t>(bytes);
}

std::string Describe(const Operand& tensor) {
  std::string text(IsDType(tensor.dtype)
                       ? DTypeName(static_cast<DType>(tensor.dtype))
                       : "another type");
  text += '[';
  for (int64_t i = 0; i < tensor.rank; ++i) {
    text += (i == 0 ? "" : ", ") + std::to_string(tensor.shape[i]);
  }
  return text + ']';
}

}  // namespace

void SetOperatorLibrary(const OperatorLibrary* library) {
  chosen_library = library;
}

Status OperatorCalls::Failure(StatusCode code,
                              const std::string& message) const {
  return {code, format::OperatorName(call_.text) + ": " + message};
}

Status OperatorCalls::Perform(Interpreter& plan,
                              const format::Instruction& instruction) {
  const auto [opcode, a, b, c] = instruction;
  if (opcode != Opcode::kResultSize) {
    list_.resize(static_cast<size_t>(plan.code().lists[c]));
    plan.ReadList(c, list_.data());
  }
  if (opcode == Opcode::kCallOperator) {
    return Call(plan.code().messages[a].c_str());
  }
  if (holder_ == nullptr) return format::Damaged("its plan omits a call");
  if (b >= call_.result_count) {
    return Failure(StatusCode::kCheck,
                   "it gave fewer results than at the build");
  }
  const Operand& result = call_.results[b];
  if (opcode == Opcode::kTakeResult) return Take(result, plan[a]);
  if (c >= result.rank) {
    return Failure(StatusCode::kCheck,
                   "it gave a result of lower rank than at the build");
  }
  plan[a] = result.shape[c];
  return {};
}

Status OperatorCalls::ReadOperands() {
  constexpr int64_t kHeader = 3;
  const int64_t* next = list_.data() + 1;
  const int64_t* const end = list_.data() + list_.size();
  operands_.clear();
  for (int64_t i = 0; i < list_[0]; ++i) {
    if (end - next < kHeader || !IsDType(next[1]) || next[2] < 0 ||
        next[2] > end - next - kHeader) {
      return format::Damaged("its plan gives an operator a bad tensor");
    }
    operands_.push_back({PointerTo(next[0]), next[1], next[2], next + kHeader});
    next += kHeader + next[2];
  }
  call_.tensors = operands_.data();
  call_.tensor_count = list_[0];
  call_.sizes = next;
  call_.size_count = end - next;
  if (on_host_) return {};
  copies_.resize(std::max(copies_.size(), operands_.size()));
  for (size_t i = 0; i < operands_.size(); ++i) {
    const int64_t bytes = BytesOf(operands_[i]);
    INGOT_RETURN_IF_ERROR(copies_[i].Reserve(bytes));
    INGOT_RETURN_IF_ERROR(executor_.Download(
        copies_[i].data(), AddressOf(operands_[i].data), bytes));
    operands_[i].data = copies_[i].data();
  }
  return {};
}

Status OperatorCalls::Call(const char* text) {
  // The device may still be copying the last results, from `copies_` too.
  if (holder_ != nullptr) INGOT_RETURN_IF_ERROR(executor_.Wait());
  Release();
  call_ = {};
  call_.text = text;
  const OperatorLibrary* library = chosen_library;
  if (library == nullptr) {
    return Failure(StatusCode::kUnsupported,
                   "this operator runs in LibTorch, which is not loaded; link "
                   "@rules_ingot//runtime/libtorch");
  }
  INGOT_RETURN_IF_ERROR(ReadOperands());
  INGOT_RETURN_IF_ERROR(executor_.Wait());
  library->run(&call_);
  holder_ = library;
  if (call_.error == nullptr) return {};
  return Failure(StatusCode::kCheck, call_.error);
}

Status OperatorCalls::Take(const Operand& result, int64_t address) {
  const Operand expected = {nullptr, list_[0],
                            static_cast<int64_t>(list_.size()) - 1,
                            list_.data() + 1};
  if (!IsDType(result.dtype) || result.dtype != expected.dtype ||
      !std::equal(result.shape, result.shape + result.rank, expected.shape,
                  expected.shape + expected.rank)) {
    return Failure(
        StatusCode::kCheck,
        "it gave " + Describe(result) + ", but the build expected " +
            Describe(expected) +
            "; describe its results with torch.library.register_fake");
  }
  const int64_t bytes = BytesOf(result);
  if (bytes == 0) return {};
  const auto* data = static_cast<const std::byte*>(result.data);
  return on_host_ ? executor_.Copy(address, AddressOf(data), bytes)
                  : executor_.Upload(address, data, bytes);
}

}  // namespace ingot::internal
