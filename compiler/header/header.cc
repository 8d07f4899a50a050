#include "compiler/header/header.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/header/names.h"
#include "compiler/header/overloads.h"
#include "runtime/format/quantization.h"

namespace ingot::header {
namespace {

using Strings = std::vector<std::string>;

constexpr size_t kColumns = 80;

// `$C` stands for the class, `$L` for the call that loads the program, and `$S`
// for the names of its statistics.
constexpr std::string_view kClassOpening = R"(
// Calls on one object take turns; give each thread its own NewInstance().
// Inputs are borrowed for the call. Each entry has a second form, which reuses
// the memory of an earlier result and then allocates nothing.
class $C {
 public:
  static ingot::Result<$C> Load(const ingot::Options& options = {}) {
    const auto program =
        $L;
    if (!program.ok()) return program.status();
    return Start(program->NewInstance());
  }

  // Shares the weights; has its own scratch memory, and fresh state but for a
  // copy of any batch statistics.
  ingot::Result<$C> NewInstance() const {
    return Start(instance_.NewInstance({$S}));
  }

  // Gives the state its first values again.
  ingot::Status Reset() { return instance_.Reset(); }

  // These end calls early, from any thread, and leave the state as it was.
  void Cancel() { instance_.Cancel(); }
  void SetDeadline(std::chrono::steady_clock::time_point deadline) {
    instance_.SetDeadline(deadline);
  }
  void SetTimeout(std::chrono::steady_clock::duration timeout) {
    instance_.SetTimeout(timeout);
  }

  // For reading state, replacing weights, and calls by name.
  ingot::Instance& instance() { return instance_; }
)";

constexpr std::string_view kSeedState = "ingot.seed";
constexpr std::string_view kSeedMethod = R"(
  // Restarts this object's random numbers, which Reset() does not. Load()
  // starts at the seed 0, and each NewInstance() at a seed of its own.
  ingot::Status Seed(uint64_t seed) { return instance_.Seed(seed); }
)";

constexpr std::string_view kClassClosing = R"(
 private:
  explicit $C(ingot::Instance instance) : instance_(std::move(instance)) {}

  static ingot::Result<$C> Start(ingot::Result<ingot::Instance> instance) {
    if (!instance.ok()) return instance.status();
    return $C(std::move(*instance));
  }

  ingot::Instance instance_;
};
)";

std::string QuantizationComment(const format::Description& description) {
  const std::string_view form = NameOf(QuantizationOf(description));
  return form.empty() ? ""
                      : Cat("\n// Its weights are quantized to ", form, ".");
}

std::string Fill(std::string_view pattern,
                 const std::map<char, std::string>& parts) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '$') {
      text += pattern[i];
    } else {
      text += parts.at(pattern[++i]);
    }
  }
  return text;
}

// On one line if it fits, else with each item on its own.
std::string List(const std::string& opening, const Strings& items,
                 std::string_view closing) {
  std::string line = Cat(opening, Join(items), closing, "\n");
  if (line.size() <= kColumns + 1 || items.empty()) return line;
  const std::string indent =
      "\n" + std::string(opening.find_first_not_of(' ') + 4, ' ');
  return Cat(opening, indent, Join(items, "," + indent), closing, "\n");
}

std::string Comment(std::string_view text) {
  return Cat("  // ", CommentText(text), "\n");
}

std::string Documentation(const format::Entry& entry,
                          const Overload& overload) {
  std::string text;
  for (const size_t number : overload.variants) {
    const format::Variant& variant = entry.variants[number];
    if (!text.empty()) text += "  //\n";
    text += Comment(variant.signature);
    for (const std::string& guard : variant.guard_texts) {
      text += Comment("  needs " + guard);
    }
    for (const int32_t index : variant.written_inputs) {
      text += Comment("  writes " + variant.inputs[index].name);
    }
    const std::vector<Output> outputs = Outputs(variant);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const format::Port& port = variant.outputs[i];
      if (outputs[i].is_saved) {
        text += Comment("  gives saved: what the backward pass takes");
        continue;
      }
      text += Comment(Cat("  gives ",
                          outputs.size() > 1 ? outputs[i].name + ": " : "",
                          DTypeName(port.dtype), "[", Join(port.shape), "]"));
    }
  }
  return text;
}

// Writes the members for one overload of one entry.
class MethodWriter {
 public:
  MethodWriter(const format::Entry& entry, size_t number,
               const Overload& overload, const std::string& name,
               Scope& members)
      : entry_(entry), number_(number), overload_(overload), name_(name) {
    if (!overload.outputs_agree) {
      result_type_ = "std::vector<ingot::AnyTensor>";
    } else if (overload.outputs.size() == 1 &&
               !overload.outputs[0].is_weights_gradient) {
      result_type_ = Cat("ingot::Tensor<", overload.outputs[0].element, ">");
      outputs_ = {"&result->untyped()"};
    } else if (!overload.outputs.empty()) {
      DeclareStruct(members.Declare(CamelCase(name) + "Result"));
    }
    Scope locals({"result", "status", "inputs", "outputs", "variants",
                  "instance_", result_type_});
    for (const Parameter& parameter : overload.parameters) {
      const std::string local = locals.Declare(MemberName(parameter.name));
      arguments_.push_back(local);
      parameters_.push_back(Cat(parameter.Type(), " ", local));
      inputs_.push_back(parameter.scalar
                            ? Cat("ingot::View<const ", parameter.element,
                                  ">(&", local, ", {})")
                            : local);
    }
  }

  std::string Text() const {
    return Cat(struct_, "\n", Documentation(entry_, overload_),
               result_type_.empty() ? "" : ReturningForm(), ReusingForm());
  }

 private:
  void DeclareStruct(const std::string& name) {
    result_type_ = name;
    struct_ = Cat("\n  struct ", name, " {\n");
    Scope fields({name, "ForEachWeight", "Visit"});
    std::string visits;
    for (const Output& output : overload_.outputs) {
      const std::string field = fields.Declare(MemberName(output.name));
      struct_ += Cat("    ingot::Tensor<", output.element, "> ", field, ";\n");
      outputs_.push_back(Cat("&result->", field, ".untyped()"));
      if (!output.is_weights_gradient) continue;
      visits += Cat("      visit(", StringLiteral(output.name), ", this->",
                    field, ");\n");
    }
    if (!visits.empty()) {
      struct_ += Cat("\n    // Gives each weight's name and its gradient.\n",
                     "    template <typename Visit>\n",
                     "    void ForEachWeight(Visit visit) const {\n", visits,
                     "    }\n");
    }
    struct_ += "  };\n";
  }

  std::string ReturningForm() const {
    Strings arguments = arguments_;
    arguments.emplace_back("&result");
    return Cat(List(Cat("  ingot::Result<", result_type_, "> ", name_, "("),
                    parameters_, ") {"),
               "    ", result_type_, " result;\n",
               List(Cat("    ingot::Status status = this->", name_, "("),
                    arguments, ");"),
               "    if (!status.ok()) return status;\n"
               "    return result;\n"
               "  }\n");
  }

  std::string ReusingForm() const {
    Strings parameters = parameters_;
    if (!result_type_.empty()) parameters.push_back(result_type_ + "* result");
    std::string text =
        List(Cat("  ingot::Status ", name_, "("), parameters, ") {");
    if (!inputs_.empty()) {
      text += List("    const ingot::AnyView inputs[] = {", inputs_, "};");
    }
    if (!outputs_.empty()) {
      text += List("    ingot::AnyTensor* const outputs[] = {", outputs_, "};");
    }
    std::string choice = Cat(number_);
    if (overload_.variants.size() < entry_.variants.size()) {
      Strings variants;
      for (const size_t variant : overload_.variants) {
        variants.push_back(Cat(variant));
      }
      text += List("    const std::size_t variants[] = {", variants, "};");
      choice = Cat("{", number_, ", variants, ", variants.size(), "}");
    }
    std::string results = Cat("outputs, ", outputs_.size());
    // A bare 0 would also suit the other overload, as a null pointer.
    if (outputs_.empty()) results = "nullptr, std::size_t{0}";
    if (!overload_.outputs_agree) results = "result";
    return Cat(text, "    return instance_.Call(", choice, ", ",
               inputs_.empty() ? "nullptr" : "inputs", ", ", inputs_.size(),
               ", ", results, ");\n  }\n");
  }

  const format::Entry& entry_;
  const size_t number_;
  const Overload& overload_;
  const std::string& name_;
  std::string result_type_;  // Empty if there is no result.
  std::string struct_;
  Strings parameters_;
  Strings arguments_;
  Strings inputs_;
  Strings outputs_;
};

std::string Methods(const format::Description& description, Scope& members) {
  // Entries get their names first, so that no struct takes one.
  Strings names;
  for (const format::Entry& entry : description.entries) {
    names.push_back(members.Declare(MemberName(entry.name)));
  }
  std::string text;
  for (const format::Weight& state : description.states) {
    if (std::ranges::count(state.names, kSeedState) > 0) text += kSeedMethod;
  }
  for (size_t number = 0; number < names.size(); ++number) {
    const format::Entry& entry = description.entries[number];
    const std::vector<Overload> overloads = Overloads(entry);
    for (auto each = overloads.begin(); each != overloads.end(); ++each) {
      const auto twins = std::count_if(
          overloads.begin(), each,
          [&](const Overload& earlier) { return earlier.HasTypesOf(*each); });
      const std::string name =
          twins == 0 ? names[number]
                     : members.Declare(Cat(names[number], "_", twins + 1));
      text += MethodWriter(entry, number, *each, name, members).Text();
    }
  }
  return text;
}

Strings Namespaces(std::string_view path) {
  Strings parts;
  for (size_t begin = 0, end = 0; begin < path.size(); begin = end + 2) {
    end = std::min(path.find("::", begin), path.size());
    const std::string_view part = path.substr(begin, end - begin);
    if (part.empty()) continue;
    // Anywhere but outermost, this name would hide the runtime's namespace.
    const bool ours = parts.empty() && part == "ingot";
    parts.push_back(ours ? std::string(part) : Identifier(part));
  }
  return parts;
}

}  // namespace

std::string GenerateHeader(const format::Description& description,
                           const HeaderOptions& options) {
  const std::string& symbol = options.symbol;
  if (!std::ranges::all_of(symbol,
                           [](char c) {
                             return c == '_' ||
                                    Identifier(Cat("x", c)).size() == 2;
                           }) ||
      symbol.empty()) {
    throw InternalError("the symbol '" + symbol + "' is not an identifier");
  }
  Scope members({"Cancel", "Load", "NewInstance", "Reset", "Seed",
                 "SetDeadline", "SetTimeout", "Start", "instance", "instance_",
                 "options", "program"});
  const std::string class_name = members.Declare(options.class_name);
  // One by one, since users may compile as C++14.
  std::string opening;
  std::string closing;
  for (const std::string& space : Namespaces(options.name_space)) {
    opening += Cat("namespace ", space, " {\n");
    closing.insert(0, Cat("}  // namespace ", space, "\n"));
  }
  const bool has_cuda =
      std::ranges::any_of(description.entries, [](const format::Entry& entry) {
        return !entry.variants.front().cuda.instructions.empty();
      });
  const std::string load =
      Cat("ingot::Program::", has_cuda ? "Load" : "LoadWithoutCuda",
          "(::", symbol, ", options)");
  Strings statistics = Statistics(description);
  for (std::string& name : statistics) name = StringLiteral(name);
  const std::map<char, std::string> parts = {
      {'C', class_name}, {'L', load}, {'S', Join(statistics)}};
  const std::string guard = Cat("INGOT_GENERATED_", symbol, "_H_");
  return Cat(
      "// Generated by Ingot; do not edit. Include it as \"",
      CommentText(options.include_path), "\".",
      QuantizationComment(description), "\n\n#ifndef ", guard, "\n#define ",
      guard,
      "\n\n#include <chrono>\n#include <cstddef>\n#include <cstdint>\n#include "
      "<utility>\n#include <vector>\n\n"
      "#include \"runtime/ingot_program.h\"\n\n"
      "extern \"C\" const ingot::format::LinkedProgram ",
      symbol, ";\n\n", opening,
      "// Keeps classes of one name apart when they are linked together.\n"
      "inline namespace of_",
      symbol, " {\n", Fill(kClassOpening, parts), Methods(description, members),
      Fill(kClassClosing, parts), "\n}  // namespace of_", symbol, "\n",
      closing, "\n#endif  // ", guard, "\n");
}

}  // namespace ingot::header
