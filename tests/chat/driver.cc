// Renders prepared chat templates for the Python tests.
//
// Each line of input has a template, 0 or 1 for add_generation_prompt, and a
// role and a content for each message. The answer is a line with the status
// code, and the text or the error. Bytes go in hexadecimal, after an x.

#include <cstdint>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/chat/chat_template.h"

namespace {

std::string ToHex(const std::string& bytes) {
  std::string hex = "x";
  for (const uint8_t byte : bytes) {
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  }
  return hex;
}

std::string FromHex(const std::string& hex) {
  const auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  std::string bytes;
  for (size_t i = 1; i < hex.size(); i += 2) {
    bytes += static_cast<char>(digit(hex[i]) * 16 + digit(hex[i + 1]));
  }
  return bytes;
}

ingot::Result<std::string> Render(std::istream& in) {
  std::string hex;
  bool add_generation_prompt = false;
  in >> hex >> add_generation_prompt;
  std::vector<ingot::Message> messages;
  for (std::string role, content; in >> role >> content;) {
    messages.push_back({FromHex(role), FromHex(content)});
  }
  const std::string bytes = FromHex(hex);
  const auto chat =
      ingot::ChatTemplate::FromPrepared(bytes.data(), bytes.size());
  if (!chat.ok()) return chat.status();
  return chat->Render(messages, add_generation_prompt);
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    const ingot::Result<std::string> text = Render(in);
    std::cout << static_cast<int>(text.status().code()) << ' '
              << ToHex(text.ok() ? *text : text.status().message()) << '\n';
  }
}
