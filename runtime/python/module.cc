// The functions of the extension module, which is private to ingot/_native.py.
// Programs, instances and call sites cross as capsules.

#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/describe.h"
#include "runtime/format/description.h"
#include "runtime/format/operator_text.h"
#include "runtime/format/weight_match.h"
#include "runtime/operator_library.h"
#include "runtime/program.h"
#include "runtime/python/array.h"
#include "runtime/python/call_site.h"
#include "runtime/python/digest.h"
#include "runtime/python/dlpack.h"
#include "runtime/python/generator.h"
#include "runtime/python/gpu_call.h"
#include "runtime/python/objects.h"
#include "runtime/python/shared_instance.h"
#include "runtime/weights/replace.h"

namespace ingot::python {
namespace {

using InstancePointer = std::shared_ptr<SharedInstance>;

size_t ToSize(PyObject* number) {
  const size_t value = PyLong_AsSize_t(number);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return value;
}

// From bytes, or from a str as UTF-8.
std::string ToString(PyObject* text) {
  const Ref bytes = Own(PyUnicode_Check(text) ? PyUnicode_AsUTF8String(text)
                                              : Py_NewRef(text));
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes.get(), &data, &size) != 0) {
    throw PythonError();
  }
  return {data, static_cast<size_t>(size)};
}

Ref ToBytes(const std::string& text) {
  return Own(PyBytes_FromStringAndSize(text.data(),
                                       static_cast<Py_ssize_t>(text.size())));
}

Ref BorrowWeight(const std::string& name, PyObject* tensor, AnyView* view) {
  Ref keeper = BorrowArray(tensor, view);
  if (!keeper && imports.to_dlpack != nullptr) {
    keeper = BorrowTensor(tensor, view);
  }
  if (keeper) return keeper;
  throw Error({StatusCode::kInvalidArgument,
               "'" + name + "' is not a dense tensor of a type of Ingot's"});
}

template <typename Work>
Ref Perform(Work work) {
  Check(WithoutGil(work));
  return None();
}

PyObject* Interned(const char* name) {
  return Own(PyUnicode_InternFromString(name)).release();
}

Ref SetUp(PyObject* raise_error, PyObject* array_type, PyObject* as_array,
          PyObject* holder_type) {
  imports.raise_error = Py_NewRef(raise_error);
  imports.array_type = Py_NewRef(array_type);
  imports.as_array = Py_NewRef(as_array);
  imports.holder_type = Py_NewRef(holder_type);
  imports.array_struct_name = Interned("__array_struct__");
  imports.dtype_name = Interned("dtype");
  imports.num_name = Interned("num");
  return None();
}

Ref SetUpTorch(PyObject* tensor_type, PyObject* to_dlpack,
               PyObject* from_dlpack) {
  imports.tensor_type = Py_NewRef(tensor_type);
  imports.to_dlpack = Py_NewRef(to_dlpack);
  imports.from_dlpack = Py_NewRef(from_dlpack);
  imports.is_neg_name = Interned("is_neg");
  imports.requires_grad_name = Interned("requires_grad");
  return None();
}

Ref SetOperatorLibrary(PyObject* address) {
  Py_ssize_t number = 0;
  if (PyArg_Parse(address, "n", &number) == 0) throw PythonError();
  internal::SetOperatorLibrary(
      // NOLINTNEXTLINE(performance-no-int-to-ptr): ctypes gives an integer.
      reinterpret_cast<const internal::OperatorLibrary*>(number));
  return None();
}

Ref Load(PyObject* path, PyObject* device, PyObject* threads,
         PyObject* device_asserts, PyObject* map) {
  Options options;
  options.map_file = map == Py_True;
  options.device_asserts = device_asserts == Py_True;
  Check(ParseDevice(ToString(device), &options));
  if (PyArg_Parse(threads, "i", &options.threads) == 0) throw PythonError();
  const std::string file = ToString(path);
  return Wrap(WithoutGil([&] { return Program::Load(file, options); }).value());
}

Ref Describe(PyObject* program) {
  return ToBytes(internal::DescribeAsJson(Unwrap<Program>(program)));
}

// The names of the operators that the program leaves to PyTorch.
Ref FallbackOperators(PyObject* program) {
  Ref names = Own(PyList_New(0));
  for (const std::string& name :
       format::CalledOperators(Unwrap<Program>(program).description())) {
    if (PyList_Append(names.get(), ToBytes(name).get()) != 0) {
      throw PythonError();
    }
  }
  return names;
}

Ref VerifyWeights(PyObject* capsule) {
  const Program& program = Unwrap<Program>(capsule);
  return Perform([&] { return program.VerifyWeights(); });
}

// `values` is a list of (name, tensor). The views last as long as `keepers`.
std::vector<NamedView> BorrowWeights(PyObject* values,
                                     std::vector<Ref>& keepers) {
  return ToVector(values, [&](PyObject* pair) {
    PyObject* name = nullptr;
    PyObject* tensor = nullptr;
    if (PyArg_Parse(pair, "(OO)", &name, &tensor) == 0) throw PythonError();
    NamedView weight{ToString(name), {}};
    keepers.push_back(BorrowWeight(weight.name, tensor, &weight.view));
    return weight;
  });
}

// Raises what ReplaceWeights would with WeightMatch::kSome.
Ref CheckWeights(PyObject* capsule, PyObject* values) {
  const auto& description = Unwrap<Program>(capsule).description();
  Check(format::CheckReplaceable(description, WeightMatch::kSome));
  std::vector<Ref> keepers;
  const std::vector<NamedView> weights = BorrowWeights(values, keepers);
  Check(MatchWeights(description, weights, WeightMatch::kSome).status());
  return None();
}

Ref ReplaceWeights(PyObject* capsule, PyObject* values) {
  const Program& program = Unwrap<Program>(capsule);
  std::vector<Ref> keepers;
  const std::vector<NamedView> weights = BorrowWeights(values, keepers);
  return Perform(
      [&] { return program.ReplaceWeights(weights, WeightMatch::kAssign); });
}

// The numbers of the weights from which the program's device derives values.
Ref DerivingWeights(PyObject* capsule) {
  const Program& program = Unwrap<Program>(capsule);
  const format::Description& description = program.description();
  const format::Preparation& preparation =
      program.options().device == Device::kCpu ? description.prepare_cpu
                                               : description.prepare_cuda;
  Ref numbers = Own(PyList_New(0));
  for (const auto& step : preparation.plan.instructions) {
    if (step.opcode != format::Opcode::kWeightAddress) continue;
    const Ref item = Own(PyLong_FromLong(step.b));
    if (PyList_Append(numbers.get(), item.get()) != 0) throw PythonError();
  }
  return numbers;
}

using SharedTensor = std::shared_ptr<AnyTensor>;

// Gives (tensor, handle): a copy of the weight, which ShareWeights takes.
Ref CopyWeight(PyObject* program, PyObject* name) {
  const SharedTensor copy = std::make_shared<AnyTensor>(
      Unwrap<Program>(program).ReadWeight(ToString(name)).value());
  return Own(Py_BuildValue("OO", LendTensor(copy->view(), copy).get(),
                           Wrap(copy).get()));
}

Ref WeightAsArray(PyObject* capsule, PyObject* name) {
  const Program& program = Unwrap<Program>(capsule);
  const std::string key = ToString(name);
  const SharedTensor copy = std::make_shared<AnyTensor>(
      WithoutGil([&] { return program.ReadWeight(key); }).value());
  return LendArray(copy->view(), copy);
}

// `handles` is a list of (name, handle).
Ref ShareWeights(PyObject* capsule, PyObject* handles) {
  const Program& program = Unwrap<Program>(capsule);
  const auto weights = ToVector(handles, [](PyObject* pair) {
    PyObject* name = nullptr;
    PyObject* handle = nullptr;
    if (PyArg_Parse(pair, "(OO)", &name, &handle) == 0) throw PythonError();
    return SharedWeight{ToString(name), Unwrap<SharedTensor>(handle)};
  });
  return Perform([&] { return program.ShareWeights(weights); });
}

// `views` is a list of (name, (address, DType, shape)).
Ref ShareGpuWeights(PyObject* capsule, PyObject* views) {
  const Program& program = Unwrap<Program>(capsule);
  const auto weights = ToVector(views, [](PyObject* pair) {
    PyObject* name = nullptr;
    PyObject* view = nullptr;
    if (PyArg_Parse(pair, "(OO)", &name, &view) == 0) throw PythonError();
    return NamedView{ToString(name), ReadView(view)};
  });
  return Perform([&] { return program.ShareGpuWeights(weights); });
}

Ref LoadWeights(PyObject* capsule, PyObject* paths, PyObject* key,
                PyObject* unused) {
  const Program& program = Unwrap<Program>(capsule);
  const std::vector<std::string> files = ToVector(paths, ToString);
  const WeightChoice choice{ToString(key), ToVector(unused, ToString)};
  return Perform([&] {
    return internal::ReplaceWeightsForPython(program, files, choice);
  });
}

Ref NewInstance(PyObject* program) {
  return Wrap(std::make_shared<SharedInstance>(
      Unwrap<Program>(program).NewInstance().value()));
}

Ref Reset(PyObject* capsule) {
  Unwrap<InstancePointer>(capsule)->Use(
      [](Instance& instance) { return instance.Reset(); });
  return None();
}

Ref Seed(PyObject* capsule, PyObject* number) {
  const uint64_t seed = PyLong_AsUnsignedLongLongMask(number);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  Unwrap<InstancePointer>(capsule)->Use(
      [&](Instance& instance) { return instance.Seed(seed); });
  return None();
}

Ref Cancel(PyObject* capsule) {
  Unwrap<InstancePointer>(capsule)->Cancel();
  return None();
}

Ref ReleaseScratch(PyObject* site) {
  Unwrap<CallSite>(site).instance().Use([](Instance& instance) {
    instance.ReleaseScratch();
    return Status();
  });
  return None();
}

Ref State(PyObject* capsule, PyObject* name) {
  const InstancePointer& shared = Unwrap<InstancePointer>(capsule);
  const std::string key = ToString(name);
  AnyView view;
  shared->Use([&](Instance& instance) {
    const Result<AnyView> found = instance.State(key);
    if (found.ok()) view = *found;
    return found.status();
  });
  return LendTensor(view, shared);
}

// A copy, made between other threads' calls.
Ref StateAsArray(PyObject* capsule, PyObject* name) {
  const std::string key = ToString(name);
  const SharedTensor copy = std::make_shared<AnyTensor>();
  Unwrap<InstancePointer>(capsule)->Use([&](Instance& instance) -> Status {
    const Result<AnyView> found = instance.State(key);
    INGOT_RETURN_IF_ERROR(found.status());
    INGOT_RETURN_IF_ERROR(copy->Resize(found->dtype, found->shape));
    const auto bytes = static_cast<size_t>(copy->byte_size());
    if (bytes > 0) std::memcpy(copy->bytes(), found->data, bytes);
    return {};
  });
  return LendArray(copy->view(), copy);
}

Ref SetState(PyObject* capsule, PyObject* name, PyObject* tensor) {
  const std::string key = ToString(name);
  AnyView view;
  const Ref keeper = BorrowWeight(key, tensor, &view);
  Unwrap<InstancePointer>(capsule)->Use(
      [&](Instance& instance) { return instance.SetState(key, view); });
  return None();
}

Ref NewCallSite(PyObject* instance, PyObject* entry, PyObject* variants,
                PyObject* kinds, PyObject* takes_arrays) {
  const Framework framework =
      takes_arrays == Py_True ? Framework::kNumpy : Framework::kTorch;
  return Wrap(CallSite(Unwrap<InstancePointer>(instance), ToSize(entry),
                       ToVector(variants, ToSize), ToString(kinds), framework));
}

Ref Call(PyObject* site, PyObject* inputs, PyObject* seconds) {
  return Unwrap<CallSite>(site).Call(inputs, ToDeadline(seconds));
}

Ref EnqueueAt(PyObject* capsule, PyObject* inputs, PyObject* stream,
              PyObject* place_result, PyObject* seconds) {
  const CallSite& site = Unwrap<CallSite>(capsule);
  return Enqueue(site.instance(), site.entry(), inputs, stream, place_result,
                 ToDeadline(seconds));
}

template <auto kFunction, size_t... kIndex>
PyObject* Invoke(PyObject* /*module*/, PyObject* const* arguments,
                 Py_ssize_t count) {
  if (count != sizeof...(kIndex)) {
    return PyErr_Format(PyExc_TypeError, "wrong number of arguments");
  }
  Status failure;
  try {
    return kFunction(arguments[kIndex]...).release();
  } catch (const Error& error) {
    failure = error.status();
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const PythonError&) {
    return nullptr;
  }
  return PyObject_CallFunction(
      imports.raise_error, "iN", static_cast<int>(failure.code()),
      PyBytes_FromStringAndSize(
          failure.message().data(),
          static_cast<Py_ssize_t>(failure.message().size())));
}

template <typename... Parameters>
constexpr auto ParameterIndices(Ref (* /*function*/)(Parameters...)) {
  return std::index_sequence_for<Parameters...>();
}

template <auto kFunction, size_t... kIndex>
PyMethodDef Define(const char* name,
                   std::index_sequence<kIndex...> /*unused*/) {
  const auto erased =
      reinterpret_cast<void (*)()>(&Invoke<kFunction, kIndex...>);
  return {name, reinterpret_cast<PyCFunction>(erased), METH_FASTCALL, nullptr};
}

template <auto kFunction>
PyMethodDef Define(const char* name) {
  return Define<kFunction>(name, ParameterIndices(kFunction));
}

PyObject* CreateModule() {
  static PyMethodDef functions[] = {
      Define<SetUp>("set_up"),
      Define<SetUpTorch>("set_up_torch"),
      Define<SetOperatorLibrary>("set_operators"),
      Define<Load>("load"),
      Define<Describe>("describe"),
      Define<DescribeDlpack>("describe_dlpack"),
      Define<FallbackOperators>("fallback_operators"),
      Define<VerifyWeights>("verify_weights"),
      Define<CopyWeight>("copy_weight"),
      Define<WeightAsArray>("weight_as_array"),
      Define<ShareWeights>("share_weights"),
      Define<ShareGpuWeights>("share_gpu_weights"),
      Define<ReplaceWeights>("replace_weights"),
      Define<CheckWeights>("check_weights"),
      Define<DerivingWeights>("deriving_weights"),
      Define<Digest>("digest"),
      Define<LoadWeights>("load_weights"),
      Define<NewInstance>("new_instance"),
      Define<Cancel>("cancel"),
      Define<Reset>("reset"),
      Define<Seed>("seed"),
      Define<ReleaseScratch>("release_scratch"),
      Define<State>("state"),
      Define<StateAsArray>("state_as_array"),
      Define<SetState>("set_state"),
      Define<NewCallSite>("new_call_site"),
      Define<Call>("call"),
      Define<EnqueueAt>("enqueue"),
      Define<NewGenerator>("new_generator"),
      Define<StartAnswer>("start_answer"),
      Define<NextToken>("next_token"),
      Define<CancelAnswer>("cancel_answer"),
      Define<DescribeGenerator>("describe_generator"),
      {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "libingot", nullptr,
                                   -1, functions};
  return PyModule_Create(&definition);
}

}  // namespace
}  // namespace ingot::python

PyMODINIT_FUNC PyInit_libingot() { return ingot::python::CreateModule(); }
