#include "runtime/c/ingot.h"

#include <new>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/describe.h"
#include "runtime/format/description.h"
#include "runtime/format/weight_layout.h"
#include "runtime/program.h"
#include "runtime/weights/replace.h"

struct ingot_program {
  ingot::Program program;
  std::string description;
};

struct ingot_instance {
  ingot::Instance instance;
};

struct ingot_tensors {
  std::vector<ingot::AnyTensor> tensors;
};

namespace {

using ingot::AnyView;
using ingot::Status;
using ingot::StatusCode;

static_assert(INGOT_DEVICE == static_cast<int>(StatusCode::kDevice));
static_assert(INGOT_BOOL + 1 == ingot::kDTypeCount);

thread_local std::string last_error;

ingot_status Report(const Status& status) {
  if (!status.ok()) last_error = status.message();
  return static_cast<ingot_status>(status.code());
}

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

template <typename... Pointers>
Status NotNull(const Pointers*... pointers) {
  if (((pointers != nullptr) && ...)) return {};
  return Invalid("an argument is NULL");
}

// Runs `body` if `precondition` holds. No exception may reach C.
template <typename Body>
ingot_status Run(const Status& precondition, Body body) {
  if (!precondition.ok()) return Report(precondition);
#ifdef __cpp_exceptions
  try {
    return Report(body());
  } catch (const std::bad_alloc&) {
    return Report({StatusCode::kOutOfMemory, "out of memory"});
  }
#else
  return Report(body());
#endif
}

Status FromC(const ingot_view& from, AnyView* to) {
  if (from.dtype < 0 || from.dtype >= ingot::kDTypeCount || from.rank < 0 ||
      (from.rank > 0 && from.shape == nullptr)) {
    return Invalid("a view has an unknown dtype, or no shape");
  }
  const auto rank = static_cast<size_t>(from.rank);
  to->dtype = static_cast<ingot::DType>(from.dtype);
  to->data = from.data;
  to->writable = from.writable != 0;
  to->shape.Assign(from.shape, rank);
  to->strides.reset();
  if (from.strides != nullptr) {
    to->strides = to->shape;
    to->strides->Assign(from.strides, rank);
  }
  return {};
}

ingot_view ToC(const void* data, ingot::DType dtype, const int64_t* shape,
               size_t rank) {
  return {data,
          static_cast<int32_t>(dtype),
          static_cast<int32_t>(rank),
          shape,
          nullptr,
          0};
}

}  // namespace

const char* ingot_last_error() { return last_error.c_str(); }

ingot_status ingot_program_load(const char* path, const char* device,
                                int threads, ingot_program** program) {
  return Run(NotNull(path, device, program), [&]() -> Status {
    *program = nullptr;
    ingot::Options options;
    options.threads = threads;
    INGOT_RETURN_IF_ERROR(ParseDevice(device, &options));
    const auto loaded = ingot::Program::Load(path, options);
    if (!loaded.ok()) return loaded.status();
    *program =
        new ingot_program{*loaded, ingot::internal::DescribeAsJson(*loaded)};
    return {};
  });
}

void ingot_program_free(ingot_program* program) { delete program; }

const char* ingot_program_describe(const ingot_program* program) {
  return program == nullptr ? nullptr : program->description.c_str();
}

ingot_status ingot_program_find_entry(const ingot_program* program,
                                      const char* name, size_t* entry) {
  return Run(NotNull(program, name, entry), [&] {
    const auto found = program->program.FindEntry(name);
    if (found.ok()) *entry = *found;
    return found.status();
  });
}

ingot_status ingot_program_verify_weights(const ingot_program* program) {
  return Run(NotNull(program),
             [&] { return program->program.VerifyWeights(); });
}

ingot_status ingot_program_replace_weights(const ingot_program* program,
                                           const char* const* names,
                                           const ingot_view* values,
                                           size_t count, int all) {
  return Run(NotNull(program), [&]() -> Status {
    std::vector<ingot::NamedView> weights(count);
    for (size_t i = 0; i < count; ++i) {
      INGOT_RETURN_IF_ERROR(NotNull(names, values));
      INGOT_RETURN_IF_ERROR(NotNull(names[i]));
      weights[i].name = names[i];
      INGOT_RETURN_IF_ERROR(FromC(values[i], &weights[i].view));
    }
    return program->program.ReplaceWeights(
        weights,
        all != 0 ? ingot::WeightMatch::kAll : ingot::WeightMatch::kSome);
  });
}

ingot_status ingot_program_load_weights(const ingot_program* program,
                                        const char* path) {
  return Run(NotNull(program, path), [&] {
    return ingot::ReplaceWeightsFromFiles(program->program, {path});
  });
}

ingot_status ingot_program_read_weight(const ingot_program* program,
                                       const char* name,
                                       ingot_tensors* result) {
  return Run(NotNull(program, name, result), [&]() -> Status {
    auto weight = program->program.ReadWeight(name);
    if (!weight.ok()) return weight.status();
    result->tensors.resize(1);
    result->tensors[0] = std::move(*weight);
    return {};
  });
}

ingot_status ingot_instance_new(const ingot_program* program,
                                ingot_instance** instance) {
  return Run(NotNull(program, instance), [&] {
    auto made = program->program.NewInstance();
    *instance = made.ok() ? new ingot_instance{std::move(*made)} : nullptr;
    return made.status();
  });
}

void ingot_instance_free(ingot_instance* instance) { delete instance; }

ingot_status ingot_instance_call(ingot_instance* instance, size_t entry,
                                 const ingot_view* inputs, size_t input_count,
                                 ingot_tensors* outputs) {
  return Run(NotNull(instance, outputs), [&]() -> Status {
    thread_local std::vector<AnyView> views;
    views.resize(input_count);
    for (size_t i = 0; i < input_count; ++i) {
      INGOT_RETURN_IF_ERROR(NotNull(inputs));
      INGOT_RETURN_IF_ERROR(FromC(inputs[i], &views[i]));
    }
    return instance->instance.Call(entry, views.data(), input_count,
                                   &outputs->tensors);
  });
}

ingot_status ingot_instance_reset(ingot_instance* instance) {
  return Run(NotNull(instance), [&] { return instance->instance.Reset(); });
}

ingot_status ingot_instance_get_state(ingot_instance* instance,
                                      const char* name, ingot_view* value) {
  return Run(NotNull(instance, name, value), [&]() -> Status {
    const auto state = instance->instance.State(name);
    if (!state.ok()) return state.status();
    // The description's copy of the shape outlives this function.
    const auto& description = instance->instance.program().description();
    const std::vector<int64_t>& shape =
        StoredTensor(description,
                     FindStoredTensor(description, name).value_or(0))
            .shape;
    *value = ToC(state->data, state->dtype, shape.data(), shape.size());
    return {};
  });
}

ingot_status ingot_instance_set_state(ingot_instance* instance,
                                      const char* name,
                                      const ingot_view* value) {
  return Run(NotNull(instance, name, value), [&]() -> Status {
    AnyView view;
    INGOT_RETURN_IF_ERROR(FromC(*value, &view));
    return instance->instance.SetState(name, view);
  });
}

ingot_tensors* ingot_tensors_new() { return new (std::nothrow) ingot_tensors; }

void ingot_tensors_free(ingot_tensors* tensors) { delete tensors; }

size_t ingot_tensors_count(const ingot_tensors* tensors) {
  return tensors == nullptr ? 0 : tensors->tensors.size();
}

ingot_status ingot_tensors_get(const ingot_tensors* tensors, size_t index,
                               ingot_view* view) {
  return Run(NotNull(tensors, view), [&]() -> Status {
    if (index >= tensors->tensors.size()) {
      return Invalid("there is no tensor number " + std::to_string(index));
    }
    const ingot::AnyTensor& tensor = tensors->tensors[index];
    *view = ToC(tensor.bytes(), tensor.dtype(), tensor.shape().begin(),
                tensor.shape().rank());
    return {};
  });
}
