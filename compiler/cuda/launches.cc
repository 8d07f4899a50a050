#include "compiler/cuda/launches.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string_view>
#include <utility>

#include "compiler/cuda/compose.h"

namespace ingot::cuda {
namespace {

// A map with more blocks fills the GPU, and gains nothing.
constexpr int64_t kMostBlocks = 256;
// These bound the search, the time to compile and the 4 KiB of parameters.
constexpr int kFarthest = 8;
constexpr size_t kMostTexts = 6;
constexpr size_t kMostParameters = 256;

// A step, and the parts that it launches, if any.
struct Group {
  lower::Step step;
  std::vector<const Part*> parts;
};

bool IsSmallMap(const Part& part) {
  return part.map_target && ir::RangeOf(part.blocks).low <= kMostBlocks;
}

bool Touches(const Part& part, int buffer) {
  return std::ranges::any_of(part.arguments, [&](const auto& argument) {
    const auto* address = std::get_if<codegen::Address>(&argument);
    return address != nullptr && address->buffer == buffer;
  });
}

bool MustFollow(const Part& map, const Part& earlier) {
  const codegen::View& target = *map.map_target;
  if (!earlier.map_target) {
    // It may write any of its buffers.
    return std::ranges::any_of(earlier.arguments, [&](const auto& argument) {
      const auto* address = std::get_if<codegen::Address>(&argument);
      return address != nullptr && Touches(map, address->buffer);
    });
  }
  const codegen::View& other = *earlier.map_target;
  if (target.buffer == other.buffer) {
    return !target.is_disjoint || !other.is_disjoint;
  }
  return Touches(map, other.buffer) || Touches(earlier, target.buffer);
}

bool HasRoomFor(const Group& group, const Part& map) {
  std::set<std::string_view> texts = {map.text};
  size_t parameters = map.parameters.size();
  for (const Part* part : group.parts) {
    texts.insert(part->text);
    parameters += part->parameters.size() + 1;
  }
  return IsSmallMap(*group.parts[0]) && texts.size() <= kMostTexts &&
         parameters <= kMostParameters;
}

// The earliest that the map can join. May be null.
Group* FindGroup(std::vector<Group>& groups, const Part& map) {
  if (!IsSmallMap(map)) return nullptr;
  Group* found = nullptr;
  for (Group& group :
       groups | std::views::reverse | std::views::take(kFarthest)) {
    const auto blocks = [&](const Part* part) {
      return MustFollow(map, *part);
    };
    if (group.parts.empty() || std::ranges::any_of(group.parts, blocks)) break;
    if (HasRoomFor(group, map)) found = &group;
  }
  return found;
}

}  // namespace

lower::Launch Launches::Add(Part part) {
  parts_.push_back(std::move(part));
  return {static_cast<int>(parts_.size() - 1)};
}

void Launches::Resolve(lower::Steps& steps, lower::KernelTable& kernels) const {
  std::vector<Group> groups;
  for (lower::Step& step : steps) {
    const auto* launch = std::get_if<lower::Launch>(&step.action);
    const Part* part = launch != nullptr ? &parts_[launch->kernel] : nullptr;
    if (part == nullptr) {
      groups.push_back({std::move(step)});
    } else if (Group* group = FindGroup(groups, *part)) {
      group->parts.push_back(part);
      std::ranges::copy(step.subjects,
                        std::back_inserter(group->step.subjects));
    } else {
      groups.push_back({std::move(step), {part}});
    }
  }
  steps.clear();
  for (auto& [step, members] : groups) {
    if (auto* loop = std::get_if<lower::Loop>(&step.action)) {
      Resolve(loop->body, kernels);
    } else if (auto* repeat = std::get_if<lower::While>(&step.action)) {
      Resolve(repeat->body, kernels);
    } else if (auto* branch = std::get_if<lower::Branch>(&step.action)) {
      Resolve(branch->taken, kernels);
      Resolve(branch->otherwise, kernels);
    } else if (!members.empty()) {
      std::vector<Part> parts;
      for (const Part* part : members) parts.push_back(*part);
      const Kernel kernel = KernelOf(SideBySide(std::move(parts)));
      step.action = lower::Launch{kernels.Add(kernel.identity, kernel.code),
                                  kernel.arguments};
    }
    steps.push_back(std::move(step));
  }
}

}  // namespace ingot::cuda
