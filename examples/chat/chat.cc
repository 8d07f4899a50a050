// Answers a prompt with SmolLM2-135M-Instruct. With none, it answers each line
// of its input, and remembers the conversation.

#include <cstdlib>
#include <iostream>
#include <string>

#include "examples/chat/smollm2.h"

int main(int argc, char** argv) try {
  ingot::GenerateOptions options;
  options.max_new_tokens = 512;
  char* rest = nullptr;
  if (argc == 3) options.temperature = std::strtod(argv[2], &rest);
  if (argc > 3 || (argc == 3 && (rest == argv[2] || *rest != 0))) {
    std::cerr << "usage: chat [PROMPT [TEMPERATURE]]\n";
    return 2;
  }

  ingot::Generator model = ingot::models::Smollm2::Load().value();
  const auto answer = [&](const std::string& prompt) {
    const auto print = [](const std::string& piece) {
      std::cout << piece << std::flush;
    };
    const bool is_cut = model.Chat(prompt, options, print)->is_cut_short;
    print("\n");
    if (is_cut) std::cerr << "chat: the answer was cut at 512 tokens\n";
  };
  if (argc > 1) answer(argv[1]);
  for (std::string line; argc == 1 && std::getline(std::cin, line);) {
    if (!line.empty() && line.back() == '\r') line.pop_back();
    answer(line);
  }
} catch (const ingot::Error& error) {
  std::cerr << "chat: " << error.what() << "\n";
  return 1;
}
