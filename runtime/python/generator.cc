#include "runtime/python/generator.h"

#include <memory>
#include <optional>

#include "runtime/generation/token_generator.h"
#include "runtime/python/array.h"

namespace ingot::python {
namespace {

using generation::TokenGenerator;

TokenGenerator& GeneratorIn(PyObject* capsule) {
  return *Unwrap<std::unique_ptr<TokenGenerator>>(capsule);
}

int64_t ToInteger(PyObject* number) {
  const int64_t value = PyLong_AsLongLong(number);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return value;
}

GenerateOptions ToOptions(PyObject* tuple) {
  GenerateOptions options;
  PyObject* most = nullptr;
  PyObject* top_k = nullptr;
  PyObject* seed = nullptr;
  PyObject* stops = nullptr;
  PyObject* prompt = nullptr;
  if (PyArg_ParseTuple(tuple, "OdOdOOO", &most, &options.temperature, &top_k,
                       &options.top_p, &seed, &stops, &prompt) == 0) {
    throw PythonError();
  }
  if (most != Py_None) options.max_new_tokens = ToInteger(most);
  options.top_k = ToInteger(top_k);
  options.stop_tokens = ToVector(stops, ToInteger);
  options.decoder_prompt = ToVector(prompt, ToInteger);
  if (seed != Py_None) options.seed = PyLong_AsUnsignedLongLongMask(seed);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return options;
}

}  // namespace

Ref NewGenerator(PyObject* program) {
  return Wrap(
      TokenGenerator::Create(Unwrap<Program>(program).NewInstance().value())
          .value());
}

Ref StartAnswer(PyObject* generator, PyObject* input, PyObject* options) {
  AnyView view;
  const Ref keeper = BorrowArray(input, &view);
  if (!keeper) {
    throw Error({StatusCode::kInvalidArgument,
                 "the prompt is not a dense tensor of a type of Ingot's"});
  }
  TokenGenerator& tokens = GeneratorIn(generator);
  const GenerateOptions chosen = ToOptions(options);
  tokens.ForgetCancel();
  Check(WithoutGil([&] { return tokens.Start(view, chosen); }));
  return None();
}

Ref NextToken(PyObject* generator) {
  TokenGenerator& tokens = GeneratorIn(generator);
  const std::optional<int64_t> token =
      WithoutGil([&] { return tokens.Next(); }).value();
  return Own(token ? PyLong_FromLongLong(*token)
                   : PyBool_FromLong(tokens.is_cut_short() ? 1 : 0));
}

Ref CancelAnswer(PyObject* generator) {
  GeneratorIn(generator).Cancel();
  return None();
}

Ref DescribeGenerator(PyObject* generator) {
  const TokenGenerator& tokens = GeneratorIn(generator);
  return Own(Py_BuildValue("ni", Py_ssize_t{tokens.settings().context},
                           tokens.has_encoder() ? 1 : 0));
}

}  // namespace ingot::python
