#include "runtime/generation/settings.h"

#include <utility>

namespace ingot::generation {
namespace {

constexpr char kEntry[] = "generator_settings";
constexpr size_t kLists = 13;

// Each list ends with -1.
std::vector<Tokens> Split(const Tokens& joined) {
  std::vector<Tokens> lists;
  Tokens list;
  for (const int64_t token : joined) {
    if (token >= 0) {
      list.push_back(token);
    } else if (!list.empty()) {
      lists.push_back(std::exchange(list, {}));
    }
  }
  return lists;
}

}  // namespace

Result<Settings> ReadSettings(Instance& instance) {
  if (!instance.program().FindEntry(kEntry).ok()) {
    return Status(StatusCode::kInvalidArgument,
                  "the program is no generator; build it with ingot_generator, "
                  "or with `ingot build --generator`");
  }
  const Result<std::vector<AnyTensor>> outputs = instance.Call(kEntry, {});
  if (!outputs.ok()) return outputs.status();
  if (outputs->size() != kLists + 1 ||
      outputs->back().data_as<float>() == nullptr) {
    return Status(
        StatusCode::kUnsupported,
        "the generator is from a newer Ingot; upgrade, or rebuild it");
  }
  size_t next = 0;
  const auto list = [&] {
    const AnyTensor& output = (*outputs)[next++];
    const auto* numbers = output.data_as<int64_t>();
    return numbers ? Tokens(numbers, numbers + output.size()) : Tokens();
  };
  const auto number = [&] {
    const Tokens one = list();
    return one.empty() ? 0 : one[0];
  };
  Settings settings;
  settings.context = number();
  settings.caching = static_cast<Caching>(number());
  settings.decoder_prompt = Split(list());
  settings.end_tokens = list();
  settings.banned_sequences = Split(list());
  settings.suppressed = list();
  settings.suppressed_at_start = list();
  settings.forced_first = list();
  settings.forced_last = list();
  settings.min_length = number();
  settings.min_new_tokens = number();
  settings.no_repeat_ngram_size = number();
  settings.encoder_no_repeat_ngram_size = number();
  settings.repetition_penalty = *outputs->back().data_as<float>();
  return settings;
}

}  // namespace ingot::generation
