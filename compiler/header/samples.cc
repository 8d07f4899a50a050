// Prints the header of a made-up program, `plain` or `hostile`, for the tests.

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/header/header.h"
#include "runtime/weights/json.h"

namespace ingot::header {
namespace {

using format::Variant;

std::string Plain() {
  const auto forward = [](DType dtype) {
    return Variant{
        .signature = "forward(x: " + std::string(DTypeName(dtype)) + "[B, 8])",
        .inputs = {{"x", dtype, {"B", "8"}}},
        .outputs = {{"", dtype, {"B", "2"}}},
        .guard_texts = {"B in 1..64"},
        .structure =
            R"({"arguments": [["x", {"tensor": 0}]], "result": {"tensor": 0}})"};
  };
  const Variant step = {
      .signature = "top_step(cache: f32[4], position: int)",
      .inputs = {{"cache", DType::kF32, {"4"}}, {"position", DType::kI64, {}}},
      .outputs = {{"", DType::kF32, {"2"}},
                  {"", DType::kI64, {"2"}},
                  {"", DType::kF32, {"4"}}},
      .written_inputs = {0},
      .structure = R"({
        "arguments": [["cache", {"tensor": 0}], ["position", {"scalar": 1, "type": "int"}]],
        "result": {"dict": [["values", {"tensor": 0}], ["indices", {"tensor": 1}]]}})"};
  return GenerateHeader(
      {.entries = {{"forward", {forward(DType::kF32), forward(DType::kF16)}},
                   {"top_step", {step}},
                   {"clear", {{.signature = "clear()"}}}}},
      {"acme::models", "Plain", "plain_program", "acme/plain.h"});
}

// Each name serves as an entry, as one of its arguments and as a result's key.
std::string Hostile() {
  const std::vector<std::string> names = {"class",
                                          "class_",
                                          "float",
                                          "errno",
                                          "linux",
                                          "EINVAL",
                                          "M_PIf",
                                          "NULL",
                                          "std",
                                          "ingot",
                                          "int64_t",
                                          "result",
                                          "status",
                                          "inputs",
                                          "outputs",
                                          "instance",
                                          "instance_",
                                          "Load",
                                          "Start",
                                          "Hostile",
                                          "ClassResult",
                                          "hostile_program",
                                          "",
                                          "_",
                                          "__x__",
                                          "_X",
                                          "2d",
                                          "a.b",
                                          "a b",
                                          "größe",
                                          "\xff",
                                          "it's",
                                          "\"",
                                          "*/",
                                          "$C",
                                          "{}",
                                          "line\n#error injected",
                                          "return\r#error injected",
                                          "slash\\",
                                          "trigraph?\?/",
                                          std::string("zero\0x", 6)};
  Variant variant;
  std::string pairs;
  for (const std::string& name : names) {
    pairs += (pairs.empty() ? "[" : ", [") + internal::QuoteJson(name) +
             ", {\"tensor\": " + std::to_string(variant.inputs.size()) + "}]";
    variant.inputs.push_back({name, DType::kF32, {name}});
    variant.outputs.push_back({name, DType::kF32, {name}});
    variant.guard_texts.push_back(name);
  }
  variant.structure = "{\"result\": {\"dict\": [" + pairs + "]}}";
  format::Description description{.entries = {{"everything", {variant}}}};
  for (const std::string& name : names) {
    description.entries.push_back({name,
                                   {{.signature = name,
                                     .inputs = {{name, DType::kF32, {}}},
                                     .outputs = {{}, {}},
                                     .guard_texts = {name}}}});
  }
  return GenerateHeader(description, {"new::ingot::std", "Hostile",
                                      "hostile_program", "\n#error injected"});
}

}  // namespace
}  // namespace ingot::header

int main(int argc, char** argv) {
  const bool hostile = argc > 1 && std::string_view(argv[1]) == "hostile";
  const std::string text =
      hostile ? ingot::header::Hostile() : ingot::header::Plain();
  std::fwrite(text.data(), 1, text.size(), stdout);
}
