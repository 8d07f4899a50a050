#include "compiler/inspect/model.h"

#include <algorithm>
#include <map>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/passes/origins.h"
#include "nlohmann/json.hpp"

namespace ingot::inspect {
namespace {

using Json = nlohmann::json;

void Expect(bool holds, std::string_view problem) {
  if (!holds) throw UserError(Cat("malformed graph file: ", problem));
}

bool IsInside(std::string_view name, std::string_view outer) {
  return outer.empty() ||
         (name.size() > outer.size() && name.starts_with(outer) &&
          name[outer.size()] == '.');
}

std::vector<Module> ReadModules(const Json& file) {
  std::vector<Module> modules;
  std::map<std::string, int> numbers;
  for (const Json& row : file.value("modules", Json::array())) {
    Module module{.name = row.at("name"), .class_name = row.at("class")};
    const auto number = static_cast<int>(modules.size());
    const auto parent =
        numbers.find(module.name.substr(0, module.name.rfind('.')));
    if (parent != numbers.end()) module.parent = parent->second;
    if (number != kRoot) modules[module.parent].children.push_back(number);
    numbers[module.name] = number;
    modules.push_back(std::move(module));
  }
  if (modules.empty()) modules.push_back({.class_name = "Module"});
  return modules;
}

// The function's origins are `before + 1` to `last`.
void ReadCalls(const Json& rows, int64_t before, int64_t last, Model& model) {
  for (const Json& row : rows) {
    const int module = row.at(0);
    const int first = row.at(1);
    const int count = row.at(2);
    Expect(module >= 0 && module < std::ssize(model.modules) && first >= 0 &&
               count > 0 && before + first + count <= last,
           "a module call is out of range");
    const auto nodes = model.call_of.begin() + before + 1 + first;
    model.calls.push_back({.module = module, .caller = *nodes});
    std::fill_n(nodes, count, static_cast<int>(model.calls.size()) - 1);
  }
}

void ReadPlaces(std::string_view source_map, Model& model) {
  std::vector<int> numbers;
  try {
    const Json map = Json::parse(source_map);
    model.places = map.at("places").get<std::vector<std::string>>();
    numbers = map.at("node_places").get<std::vector<int>>();
  } catch (const Json::exception&) {
    throw UserError(
        "that is not a source map; `ingot build --source-map` writes one");
  }
  numbers.insert(numbers.begin(), 0);
  const auto is_place = [&](int number) {
    return number >= 0 && number < std::ssize(model.places);
  };
  if (numbers.size() != model.place_of.size() ||
      !std::ranges::all_of(numbers, is_place)) {
    throw UserError(
        "the source map is of another program; build them together");
  }
  model.place_of = std::move(numbers);
}

}  // namespace

int Model::CommonModule(int a, int b) const {
  while (a != b) {
    int& later = a > b ? a : b;
    later = modules[later].parent;
  }
  return a;
}

int Model::OwnerOf(std::string_view tensor_name) const {
  for (int owner = kRoot;;) {
    const std::vector<int>& children = modules[owner].children;
    const auto inner = std::ranges::find_if(children, [&](int child) {
      return IsInside(tensor_name, modules[child].name);
    });
    if (inner == children.end()) return owner;
    owner = *inner;
  }
}

std::string Model::NameWithin(int module, int outer) const {
  const std::string& name = modules[module].name;
  const std::string& prefix = modules[outer].name;
  if (prefix.empty() || !IsInside(name, prefix)) return name;
  return name.substr(prefix.size() + 1);
}

const std::string& Model::Title(int module) const {
  return module == kRoot ? modules[kRoot].class_name : modules[module].name;
}

Model ReadModel(std::string_view graph_file, std::string_view source_map) {
  Model model{.graph = graph::ReadGraph(graph_file),
              .calls = {ModuleCall{}},
              .places = {""}};
  const std::vector<int32_t> starts = passes::NumberOrigins(model.graph.module);
  Expect(static_cast<size_t>(starts.back()) <=
             ir::kMaxValues * model.graph.module.functions.size(),
         "it has too many nodes");
  model.call_of.resize(starts.back() + size_t{1});
  model.place_of.resize(model.call_of.size());
  try {
    const Json file = Json::parse(graph_file);
    model.modules = ReadModules(file);
    for (const Json& entry : file.at("entries")) {
      for (const Json& variant : entry.at("variants")) {
        const size_t function = variant.at("function");
        ReadCalls(variant.value("module_calls", Json::array()),
                  starts[function], starts[function + 1], model);
      }
    }
  } catch (const Json::exception& error) {
    Expect(false, error.what());
  }
  if (!source_map.empty()) ReadPlaces(source_map, model);
  return model;
}

}  // namespace ingot::inspect
