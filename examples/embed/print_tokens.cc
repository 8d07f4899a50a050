// For tokenizer_test.py: reads texts from standard input, each as its size in
// bytes, a space and its bytes, and prints a line of token ids for each.

#include <iostream>
#include <string>

#include "examples/embed/tokenizer.h"

int main() {
  const embed::Tokenizer tokenizer;
  std::streamsize size = 0;
  while (std::cin >> size) {
    std::string text(size, '\0');
    std::cin.ignore().read(text.data(), size);
    for (const int64_t id : tokenizer.Encode(text)) std::cout << id << ' ';
    std::cout << '\n';
  }
}
