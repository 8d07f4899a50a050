#include "runtime/internal/dispatcher.h"

#include <algorithm>
#include <utility>

namespace ingot::internal {
namespace {

using format::Port;
using format::Variant;

bool Fits(const Port& port, const AnyView& input) {
  return input.dtype == port.dtype && input.shape.rank() == port.shape.size();
}

bool Fits(const Variant& variant, const AnyView* inputs, size_t count) {
  if (variant.inputs.size() != count) return false;
  for (size_t i = 0; i < count; ++i) {
    if (!Fits(variant.inputs[i], inputs[i])) return false;
  }
  return true;
}

std::string Join(const std::vector<std::string>& parts, const char* between) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += between;
    text += part;
  }
  return text;
}

std::string ExplainCount(const Variant& variant, size_t count) {
  std::vector<std::string> names;
  names.reserve(variant.inputs.size());
  for (const Port& port : variant.inputs) names.push_back(port.name);
  return "expected " + std::to_string(names.size()) +
         (names.size() == 1 ? " input (" : " inputs (") + Join(names, ", ") +
         "), got " + std::to_string(count);
}

std::string ExplainMisfit(const Variant& variant, const AnyView* inputs,
                          size_t count) {
  if (variant.inputs.size() != count) return ExplainCount(variant, count);
  size_t i = 0;
  while (Fits(variant.inputs[i], inputs[i])) ++i;
  const Port& port = variant.inputs[i];
  const AnyView& input = inputs[i];
  if (input.dtype != port.dtype) {
    return port.name + " has type " + std::string(DTypeName(input.dtype)) +
           ", not " + std::string(DTypeName(port.dtype));
  }
  return port.name + " has rank " + std::to_string(input.shape.rank()) +
         ", not " + std::to_string(port.shape.size()) + ": its shape is " +
         input.shape.ToString() + ", and should be [" + Join(port.shape, ", ") +
         "]";
}

void AddOnce(std::vector<std::string>& texts, std::string text) {
  if (std::find(texts.begin(), texts.end(), text) == texts.end()) {
    texts.push_back(std::move(text));
  }
}

}  // namespace

Dispatcher::Dispatcher(const format::Entry& entry) : entry_(&entry) {
  guards_.reserve(entry.variants.size());
  for (const Variant& variant : entry.variants) {
    guards_.emplace_back(variant.guards);
  }
}

Status Dispatcher::Choose(const EntryChoice& choice, const AnyView* inputs,
                          size_t count, size_t* variant) {
  for (size_t index = 0; index < guards_.size(); ++index) {
    size_t next = 0;
    if (choice.Allows(index) && Fits(entry_->variants[index], inputs, count) &&
        guards_[index].Advance(inputs, &next) == nullptr) {
      *variant = index;
      return {};
    }
  }
  return Explain(choice, inputs, count);
}

// Variants of the right types and ranks are the ones that the caller meant, so
// the others are mentioned only if there are none.
Status Dispatcher::Explain(const EntryChoice& choice, const AnyView* inputs,
                           size_t count) {
  std::vector<std::string> failures;
  std::vector<std::string> misfits;
  for (size_t index = 0; index < guards_.size(); ++index) {
    if (!choice.Allows(index)) continue;
    const Variant& variant = entry_->variants[index];
    size_t next = 0;
    if (!Fits(variant, inputs, count)) {
      AddOnce(misfits, ExplainMisfit(variant, inputs, count));
    } else if (const auto* failed = guards_[index].Advance(inputs, &next)) {
      AddOnce(failures, guards_[index].Failure(*failed).message());
    }
  }
  const std::vector<std::string>& reasons =
      failures.empty() ? misfits : failures;
  if (reasons.empty()) {
    return {StatusCode::kInvalidArgument, "there is no such variant"};
  }
  return {StatusCode::kGuard,
          Join(reasons, "; ") +
              (reasons.size() > 1 ? " (no variant accepts these inputs)" : "")};
}

std::string Dispatcher::InputName(size_t index, size_t count) const {
  for (const Variant& variant : entry_->variants) {
    if (variant.inputs.size() == count) return variant.inputs[index].name;
  }
  return "input " + std::to_string(index);
}

}  // namespace ingot::internal
