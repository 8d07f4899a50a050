// What the C++ generator adds to the loop that python_test.py checks.

#include <gtest/gtest.h>

#include <string>
#include <thread>

#include "tests/generation/smollm2.h"
#include "tests/generation/whisper.h"

namespace ingot {
namespace {

GenerateOptions AtMost(int64_t tokens) {
  GenerateOptions options;
  options.max_new_tokens = tokens;
  return options;
}

TEST(GeneratorTest, PiecesAreWholeCharactersAndAddUpToTheTokensText) {
  Generator model = models::Smollm2::Load().value();
  std::string text;
  int pieces = 0;
  const Answer answer =
      *model.Generate("The", AtMost(60), [&](const auto& piece) {
        EXPECT_TRUE(model.tokenizer().Encode(piece).ok());
        text += piece;
        ++pieces;
      });
  EXPECT_GT(pieces, 1);
  EXPECT_EQ(text, answer.text);
  EXPECT_EQ(text, model.tokenizer().Decode(answer.tokens).value());
  EXPECT_TRUE(model.conversation().empty());
}

TEST(GeneratorTest, AnAnswerThatFailsLeavesTheConversationAsItWas) {
  Generator model = models::Smollm2::Load().value();
  Generator other = model.NewInstance().value();
  for (Generator* each : {&model, &other}) each->Chat("Hi", AtMost(9)).value();

  const auto cancel = [&](const auto&) {
    std::thread([&] { model.Cancel(); }).join();
  };
  EXPECT_EQ(model.Chat("No", AtMost(30), cancel).status().code(),
            StatusCode::kCancelled);
  EXPECT_EQ(model.Chat(std::string(3000, 'x')).status().code(),
            StatusCode::kGuard);
  const auto reenter = [&](const auto&) { model.Generate("Again").value(); };
  EXPECT_THROW(model.Chat("No", AtMost(30), reenter).value(), Error);
  EXPECT_EQ(model.conversation().size(), 2);

  model.Cancel();
  EXPECT_EQ(model.Chat("And?", AtMost(9))->tokens,
            other.Chat("And?", AtMost(9))->tokens);
  EXPECT_TRUE(model.NewInstance()->conversation().empty());
}

TEST(GeneratorTest, SaysWhatAModelCannotTake) {
  Generator model = models::Whisper::Load().value();
  EXPECT_NE(model.Chat("Hi").status().message().find("no chat template"),
            std::string::npos);
  EXPECT_EQ(model.Generate("Hi").status().code(), StatusCode::kGuard);
}

}  // namespace
}  // namespace ingot
