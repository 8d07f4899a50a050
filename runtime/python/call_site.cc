#include "runtime/python/call_site.h"

#include <cstring>
#include <mutex>
#include <utility>

#include "runtime/python/array.h"
#include "runtime/python/dlpack.h"

namespace ingot::python {

// For each result, the memory of the latest one that Python let go. A fresh
// page costs more than most kernels spend on filling it.
class SpareResults {
 public:
  std::vector<AnyTensor> TakeAll() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return std::move(tensors_);
  }

  void PutAll(std::vector<AnyTensor> tensors) {
    const std::lock_guard<std::mutex> lock(mutex_);
    tensors_.swap(tensors);
  }

  // Keeps the larger of the two, and leaves the other in `tensor`.
  void Offer(size_t index, AnyTensor& tensor) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (index < tensors_.size() &&
        tensor.byte_capacity() >= tensors_[index].byte_capacity()) {
      std::swap(tensors_[index], tensor);
    }
  }

 private:
  std::mutex mutex_;
  std::vector<AnyTensor> tensors_;
};

namespace {

struct LentResult {
  LentResult(AnyTensor value, size_t number, std::weak_ptr<SpareResults> spares)
      : tensor(std::move(value)), index(number), home(std::move(spares)) {}
  ~LentResult() {
    if (const auto spares = home.lock()) spares->Offer(index, tensor);
  }

  AnyTensor tensor;
  size_t index;
  std::weak_ptr<SpareResults> home;
};

// Takes the memory of `result`, unless a caller who keeps small results would
// then keep far more than they need.
AnyTensor TakeOrCopy(AnyTensor& result) {
  constexpr int64_t kSlackBytes = 1024;
  if (result.byte_capacity() <= 2 * result.byte_size() + kSlackBytes) {
    return std::move(result);
  }
  AnyTensor copy;
  Check(copy.Resize(result.dtype(), result.shape()));
  std::memcpy(copy.bytes(), result.bytes(),
              static_cast<size_t>(result.byte_size()));
  return copy;
}

// DLPack shows neither a lazy negation nor a need for gradients.
bool IsPlainTensor(PyObject* object) {
  return reinterpret_cast<PyObject*>(Py_TYPE(object)) == imports.tensor_type &&
         Own(PyObject_GetAttr(object, imports.requires_grad_name)).get() ==
             Py_False &&
         Own(PyObject_CallMethodObjArgs(object, imports.is_neg_name, nullptr))
                 .get() == Py_False;
}

Ref BorrowPlainTensor(PyObject* object, AnyView* view) {
  return IsPlainTensor(object) ? BorrowTensor(object, view) : nullptr;
}

template <typename T>
bool SetScalar(T value, int64_t* storage, AnyView* view) {
  std::memcpy(storage, &value, sizeof(value));
  *view = AnyView(DTypeOf<T>(), storage, {});
  return true;
}

bool ReadScalar(char kind, PyObject* object, int64_t* storage, AnyView* view) {
  if (kind == 'b' && PyBool_Check(object)) {
    return SetScalar(object == Py_True, storage, view);
  }
  if (kind == 'f' && PyFloat_CheckExact(object)) {
    return SetScalar(PyFloat_AsDouble(object), storage, view);
  }
  if (kind != 'i' || !PyLong_CheckExact(object)) return false;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 && SetScalar(value, storage, view);
}

}  // namespace

CallSite::CallSite(std::shared_ptr<SharedInstance> instance, size_t entry,
                   std::vector<size_t> variants, std::string kinds,
                   Framework framework)
    : instance_(std::move(instance)),
      entry_(entry),
      variants_(std::move(variants)),
      kinds_(std::move(kinds)),
      borrow_(framework == Framework::kTorch ? BorrowPlainTensor : BorrowArray),
      lend_(framework == Framework::kTorch ? LendTensor : LendArray),
      spare_results_(std::make_shared<SpareResults>()) {}

Ref CallSite::Call(PyObject* objects, const Deadline& deadline) {
  const Py_ssize_t count = PyTuple_Size(objects);
  if (count < 0) throw PythonError();
  if (static_cast<size_t>(count) != kinds_.size()) return None();
  Inputs inputs = std::move(spare_inputs_);
  Ref reply = Read(objects, inputs) ? Run(inputs, deadline) : None();
  inputs.tensors.clear();
  spare_inputs_ = std::move(inputs);
  return reply;
}

bool CallSite::Read(PyObject* objects, Inputs& inputs) const {
  inputs.views.resize(kinds_.size());
  inputs.scalars.resize(kinds_.size());
  for (size_t i = 0; i < kinds_.size(); ++i) {
    PyObject* object = PyTuple_GetItem(objects, static_cast<Py_ssize_t>(i));
    AnyView* view = &inputs.views[i];
    const bool read =
        kinds_[i] == 't'
            ? inputs.tensors.emplace_back(borrow_(object, view)) != nullptr
            : ReadScalar(kinds_[i], object, &inputs.scalars[i], view);
    if (!read) return false;
  }
  return true;
}

Ref CallSite::Run(const Inputs& inputs, const Deadline& deadline) {
  std::vector<AnyTensor> results = spare_results_->TakeAll();
  size_t variant = 0;
  const auto call = [&](Instance& instance) {
    return instance.Call(entry(), inputs.views.data(), inputs.views.size(),
                         &results, &variant);
  };
  instance_->Call(call, deadline);
  Ref reply = Own(PyTuple_New(static_cast<Py_ssize_t>(results.size() + 1)));
  PyTuple_SetItem(reply.get(), 0, Own(PyLong_FromSize_t(variant)).release());
  for (size_t i = 0; i < results.size(); ++i) {
    auto lent =
        std::make_shared<LentResult>(TakeOrCopy(results[i]), i, spare_results_);
    const AnyView view = lent->tensor.view();
    PyTuple_SetItem(reply.get(), static_cast<Py_ssize_t>(i + 1),
                    lend_(view, std::move(lent)).release());
  }
  spare_results_->PutAll(std::move(results));
  return reply;
}

}  // namespace ingot::python
