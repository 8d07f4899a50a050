#include "tools/cli/check_gradients.h"

#include <cstdio>
#include <utility>

#include "compiler/autodiff/refusals.h"
#include "compiler/base/text.h"
#include "compiler/inspect/model.h"
#include "nlohmann/json.hpp"

namespace ingot::cli {

bool CheckGradients(const std::string& graph, const std::string& source_map,
                    const std::string& label) {
  inspect::Model model = inspect::ReadModel(graph, source_map);
  const auto notes = nlohmann::json::parse(source_map);
  for (const auto& [number, name] : notes.at("state_names").items()) {
    model.graph.states.at(std::stoi(number)).names = {name.get<std::string>()};
  }
  const auto refusal = autodiff::FindRefusal(std::move(model.graph));
  if (!refusal) return true;
  std::string place = model.PlaceOf(refusal->origin);
  if (place.empty()) place = notes.at("entry_places").at(refusal->entry);
  const std::string message = Cat(label.empty() ? "ingot" : label, ": ", place,
                                  place.empty() ? "" : ": ", refusal->reason,
                                  "; ", refusal->remedy, " [unsupported]\n");
  std::fputs(message.c_str(), stderr);
  return false;
}

}  // namespace ingot::cli
