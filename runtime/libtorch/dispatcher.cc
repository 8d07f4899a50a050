#include "runtime/libtorch/dispatcher.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/dtype.h"

namespace ingot::internal {
namespace {

using Json = nlohmann::json;

// In the order of DType.
constexpr std::array<at::ScalarType, kDTypeCount> kTypes = {
    at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong,
    at::kInt,   at::kShort,  at::kChar, at::kByte,     at::kBool};

// Not strtod, which stops at the point where the locale writes a comma.
double ParseReal(const std::string& text) {
  const char* const end = text.data() + text.size();
  double value = 0;
  const auto read = std::from_chars(text.data(), end, value);
  if (read.ec != std::errc() || read.ptr != end) {
    throw std::runtime_error("an argument is not a number");
  }
  return value;
}

// One call, which owns its results.
class Dispatch {
 public:
  explicit Dispatch(OperatorCall& call) : call_(call) {}

  void Run() {
    try {
      const c10::InferenceMode inference;
      CallBoxed(Json::parse(call_.text));
      call_.results = results_.data();
      call_.result_count = static_cast<int64_t>(results_.size());
      return;
    } catch (const c10::Error& error) {
      error_ = error.what_without_backtrace();
    } catch (const std::exception& error) {
      error_ = error.what();
    }
    call_.error = error_.c_str();
  }

 private:
  static c10::OperatorHandle Find(const std::string& name) {
    const size_t dot = std::min(name.find('.'), name.size());
    const auto handle = c10::Dispatcher::singleton().findSchema(
        {name.substr(0, dot), name.substr(std::min(dot + 1, name.size()))});
    if (handle) return *handle;
    throw std::runtime_error(
        "LibTorch has no such operator; link the library that registers it, or "
        "name that in `ingot run --library`");
  }

  void CallBoxed(const Json& text) {
    const c10::OperatorHandle handle = Find(text.at(0));
    const std::vector<c10::Argument>& schema = handle.schema().arguments();
    if (text.size() - 1 > schema.size()) {
      throw std::runtime_error("it takes fewer arguments than at the build");
    }
    torch::jit::Stack stack;
    for (size_t i = 0; i < schema.size(); ++i) {
      stack.push_back(i + 1 < text.size()
                          ? Argument(text[i + 1], schema[i].type())
                          : schema[i].default_value().value());
    }
    handle.callBoxed(stack);
    for (const c10::IValue& result : stack) AddResults(result);
    for (const at::Tensor& tensor : written_) AddResults(tensor);
  }

  at::Tensor TensorAt(int64_t index) const {
    if (index < 0 || index >= call_.tensor_count) {
      throw std::runtime_error("an argument names no tensor");
    }
    const Operand& operand = call_.tensors[index];
    return at::from_blob(operand.data,
                         {operand.shape, static_cast<size_t>(operand.rank)},
                         kTypes.at(operand.dtype));
  }

  c10::IValue Argument(const Json& item, c10::TypePtr type) {
    if (item.is_null()) return {};
    if (const auto optional = type->cast<c10::OptionalType>()) {
      type = optional->getElementType();
    }
    if (item.is_array()) {
      const c10::TypePtr element =
          type->expectRef<c10::ListType>().getElementType();
      c10::impl::GenericList list(element);
      for (const Json& part : item) list.push_back(Argument(part, element));
      return list;
    }
    const c10::IValue value = Leaf(item);
    if (type->kind() == c10::TypeKind::FloatType)
      return value.toScalar().toDouble();
    return value;
  }

  c10::IValue Leaf(const Json& item) {
    if (item.is_boolean()) return item.get<bool>();
    if (item.is_number()) return item.get<int64_t>();
    if (item.is_string()) return item.get<std::string>();
    if (item.contains("device")) return c10::Device(c10::kCPU);
    if (item.contains("item")) return TensorAt(item["item"]).item();
    if (item.contains("imaginary")) {
      return c10::complex<double>(ParseReal(item.at("real")),
                                  ParseReal(item["imaginary"]));
    }
    if (item.contains("real")) return ParseReal(item["real"]);
    if (item.contains("size")) {
      const int64_t index = item["size"];
      if (index >= 0 && index < call_.size_count) return call_.sizes[index];
      throw std::runtime_error("an argument names no size");
    }
    at::Tensor tensor = TensorAt(item.at("tensor"));
    if (item.value("complex", false)) tensor = at::view_as_complex(tensor);
    if (item.value("written", false))
      return written_.emplace_back(tensor.clone());
    return tensor;
  }

  void AddResults(const c10::IValue& value) {
    if (value.isList()) {
      for (const c10::IValue& part : value.toListRef()) AddResults(part);
    } else if (!value.isNone() && value.toTensor().defined()) {
      at::Tensor tensor = value.toTensor().resolve_conj().resolve_neg();
      if (tensor.is_complex()) tensor = at::view_as_real(tensor);
      const at::Tensor& kept = tensors_.emplace_back(tensor.contiguous());
      const auto* type =
          std::find(kTypes.begin(), kTypes.end(), kept.scalar_type());
      results_.push_back({kept.data_ptr(), type - kTypes.begin(), kept.dim(),
                          kept.sizes().data()});
    }
  }

  OperatorCall& call_;
  std::vector<at::Tensor> written_;
  std::vector<at::Tensor> tensors_;
  std::vector<Operand> results_;
  std::string error_;
};

void Run(OperatorCall* call) {
  auto* dispatch = new Dispatch(*call);
  call->owner = dispatch;
  dispatch->Run();
}

void Release(OperatorCall* call) { delete static_cast<Dispatch*>(call->owner); }

}  // namespace
}  // namespace ingot::internal

const ingot::internal::OperatorLibrary* ingot_libtorch_operators() {
  static constexpr ingot::internal::OperatorLibrary kLibrary = {
      &ingot::internal::Run, &ingot::internal::Release};
  return &kLibrary;
}
