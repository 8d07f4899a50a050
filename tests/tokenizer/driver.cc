// Runs a prepared tokenizer for the Python tests and the benchmark.
//
// Each line of input is a command and its arguments, and gets one line of JSON.
// Texts go both ways in hexadecimal, after an x.

#include <chrono>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "runtime/tokenizer/tokenizer.h"

namespace {

using ingot::Tokenizer;

std::string Hex(const std::string& text) {
  std::string hex = "\"x";
  for (const uint8_t byte : text) {
    hex += "0123456789abcdef"[byte >> 4];
    hex += "0123456789abcdef"[byte & 15];
  }
  return hex + '"';
}

int64_t Number(std::istream& in) {
  int64_t number = 0;
  in >> number;
  return number;
}

std::vector<int64_t> Numbers(std::istream& in) {
  std::vector<int64_t> numbers;
  for (int64_t number = 0; in >> number;) numbers.push_back(number);
  return numbers;
}

std::vector<std::string> Texts(std::istream& in) {
  std::vector<std::string> texts;
  for (std::string hex; in >> hex;) {
    texts.emplace_back();
    for (size_t i = 1; i < hex.size(); i += 2) {
      texts.back() +=
          static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    }
  }
  return texts;
}

template <typename Container>
std::string List(const Container& numbers) {
  std::string list;
  for (const int64_t number : numbers) {
    list += (list.empty() ? "" : ",") + std::to_string(number);
  }
  return "[" + list + "]";
}

ingot::EncodeOptions Options(std::istream& in) {
  ingot::EncodeOptions options{Number(in) != 0, Number(in) != 0};
  if (Number(in)) {
    options.truncation = ingot::Truncation{
        Number(in), static_cast<ingot::Truncation::Strategy>(Number(in)),
        static_cast<ingot::Side>(Number(in))};
  }
  if (Number(in)) {
    options.padding =
        ingot::Padding{Number(in), Number(in), Number(in),
                       static_cast<ingot::Side>(Number(in)), Number(in)};
  }
  return options;
}

ingot::Result<ingot::Encoding> Encode(const Tokenizer& tokenizer, bool paired,
                                      std::istream& in) {
  const ingot::EncodeOptions options = Options(in);
  const std::vector<std::string> texts = Texts(in);
  if (!paired) {
    return texts.size() == 1 ? tokenizer.Encode(texts[0], options)
                             : tokenizer.EncodeBatch(texts, options);
  }
  if (texts.size() == 2) {
    return tokenizer.EncodePair(texts[0], texts[1], options);
  }
  std::vector<std::pair<std::string, std::string>> pairs;
  for (size_t i = 0; i < texts.size(); i += 2) {
    pairs.emplace_back(texts[i], texts[i + 1]);
  }
  return tokenizer.EncodePairBatch(pairs, options);
}

// Streams the ids twice, to show that Finish starts afresh.
std::string Stream(const Tokenizer& tokenizer, std::istream& in) {
  ingot::DecodeStream stream = tokenizer.NewDecodeStream({Number(in) != 0});
  const std::vector<int64_t> ids = Numbers(in);
  std::string pieces;
  for (int round = 0; round < 2; ++round) {
    pieces = "[";
    for (const int64_t id : ids) pieces += Hex(stream.Push(id).value()) + ",";
    pieces += Hex(stream.Finish()) + "]";
  }
  return pieces;
}

template <typename Work>
int64_t Nanoseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto taken = std::chrono::steady_clock::now() - start;
  return std::chrono::nanoseconds(taken).count();
}

// The times to load, to encode each text, and to decode each result.
std::string Time(const char* prepared, std::istream& in) {
  const std::vector<std::string> texts = Texts(in);
  ingot::Optional<Tokenizer> tokenizer;
  std::vector<std::vector<int64_t>> rows;
  const auto load = [&] {
    tokenizer = Tokenizer::FromPrepared(prepared).value();
  };
  const auto encode = [&] {
    for (const std::string& text : texts) {
      rows.push_back(tokenizer->Encode(text).value().ids);
    }
  };
  const auto decode = [&] {
    for (const std::vector<int64_t>& ids : rows) tokenizer->Decode(ids).value();
  };
  return List(std::vector<int64_t>{Nanoseconds(load), Nanoseconds(encode),
                                   Nanoseconds(decode)});
}

std::string Answer(const char* prepared, const Tokenizer& tokenizer,
                   std::istream& in) try {
  std::string command;
  in >> command;
  if (command == "size") return std::to_string(tokenizer.vocabulary_size());
  if (command == "stream") return Stream(tokenizer, in);
  if (command == "time") return Time(prepared, in);
  if (command == "id") {
    return std::to_string(tokenizer.TokenId(Texts(in)[0]).value());
  }
  if (command == "decode") {
    const ingot::DecodeOptions options{Number(in) != 0};
    return Hex(tokenizer.Decode(Numbers(in), options).value());
  }
  const auto batch = Encode(tokenizer, command == "pairs", in).value();
  return "[" + List(batch.shape) + "," + List(batch.ids) + "," +
         List(batch.type_ids) + "," + List(batch.attention_mask) + "]";
} catch (const ingot::Error& error) {
  return "{\"error\":" + Hex(error.what()) + "}";
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::ios::sync_with_stdio(false);
  std::ostringstream file;
  file << std::ifstream(argv[1], std::ios::binary).rdbuf();
  const std::string prepared = file.str();
  const Tokenizer tokenizer = Tokenizer::FromPrepared(prepared.data()).value();
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    std::cout << Answer(prepared.data(), tokenizer, in) << std::endl;
  }
}
