#include "tests/gpu/emulator/syntax.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "tests/gpu/emulator/fault.h"

namespace ingot::emulator {
namespace {

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
         c == '$' || c == '%' || c == '.';
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { Next(); }

  Syntax Run() {
    Syntax syntax;
    while (!token_.empty()) {
      if (Accept(".version") || Accept(".address_size")) {
        Next();
      } else if (Accept(".target")) {
        syntax.target = std::stoi(Next().substr(3));
      } else if (Accept(".visible") || Accept(".extern") || Accept(".weak")) {
        continue;
      } else if (token_ == ".entry" || token_ == ".func") {
        ParseFunction(syntax);
      } else {
        syntax.variables.push_back(ParseVariable());
        Expect(";");
      }
    }
    return syntax;
  }

 private:
  [[noreturn]] void Fail() const {
    BadPtx("line " + std::to_string(line_) + ": unexpected `" +
           std::string(token_) + "`");
  }

  // Returns the current token, and moves on.
  std::string Next() {
    std::string current(token_);
    while (!text_.empty()) {
      if (text_.starts_with("//")) {
        text_.remove_prefix(std::min(text_.find('\n'), text_.size()));
      } else if (std::isspace(static_cast<unsigned char>(text_[0])) != 0) {
        line_ += text_[0] == '\n' ? 1 : 0;
        text_.remove_prefix(1);
      } else {
        break;
      }
    }
    size_t length = 0;
    while (length < text_.size() && IsWordCharacter(text_[length])) ++length;
    token_ = text_.substr(0, std::max<size_t>(length, 1));
    text_.remove_prefix(token_.size());
    return current;
  }

  bool Accept(std::string_view token) {
    if (token_.empty()) Fail();
    if (token_ != token) return false;
    Next();
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Fail();
  }

  // A float is written as its bits.
  uint64_t ParseNumber() {
    const bool is_negative = Accept("-");
    std::string_view digits = token_;
    if (digits.ends_with('U')) digits.remove_suffix(1);
    const bool is_hex = digits.size() > 2 && digits[0] == '0' &&
                        std::isalpha(static_cast<unsigned char>(digits[1]));
    if (is_hex) digits.remove_prefix(2);
    uint64_t value = 0;
    const char* const end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value, is_hex ? 16 : 10).ptr !=
        end) {
      Fail();
    }
    Next();
    return is_negative ? 0 - value : value;
  }

  Variable ParseVariable() {
    if (!token_.starts_with('.')) Fail();
    Variable variable{.space = Next().substr(1)};
    // Inline assembly writes `.reg.b32` as one word.
    if (const size_t dot = variable.space.find('.'); dot != std::string::npos) {
      variable.element_bytes = TypeBytes(variable.space.substr(dot + 1));
      variable.space.resize(dot);
    }
    while (token_.starts_with('.')) {
      if (Accept(".align")) {
        variable.alignment = ParseNumber();
      } else if (!Accept(".ptr") && !Accept(".global")) {
        variable.element_bytes = TypeBytes(Next().substr(1));
      }
    }
    if (variable.element_bytes == 0) Fail();
    variable.alignment =
        std::max<uint64_t>(variable.alignment, variable.element_bytes);
    variable.name = Next();
    if (Accept("<")) {
      variable.is_family = true;
      variable.count = ParseNumber();
      Expect(">");
    } else if (Accept("[")) {
      variable.count = token_ == "]" ? 0 : ParseNumber();
      Expect("]");
    }
    if (Accept("=")) {
      for (const Term& item : ParseTerm().items) {
        variable.values.push_back(item.number);
      }
    }
    return variable;
  }

  std::vector<Variable> ParseParameters() {
    std::vector<Variable> parameters;
    if (!Accept("(")) return parameters;
    while (!Accept(")")) {
      parameters.push_back(ParseVariable());
      Accept(",");
    }
    return parameters;
  }

  void ParseFunction(Syntax& syntax) {
    Function function{.is_entry = Next() == ".entry"};
    function.results = ParseParameters();
    const std::string name = Next();
    function.parameters = ParseParameters();
    if (Accept(";")) return;
    if (Accept(".maxntid")) {
      function.max_threads = ParseNumber();
      while (Accept(",")) function.max_threads *= ParseNumber();
    }
    if (Accept(".minnctapersm")) ParseNumber();
    int depth = 0;
    do {
      if (Accept("{")) {
        ++depth;
        function.body.push_back({.kind = Statement::kOpen});
      } else if (Accept("}")) {
        --depth;
        function.body.push_back({.kind = Statement::kClose});
      } else {
        ParseStatement(function.body);
      }
    } while (depth > 0);
    syntax.functions[name] = std::move(function);
  }

  void ParseStatement(std::vector<Statement>& body) {
    Statement statement{.line = line_};
    if (Accept(".pragma")) {
      while (!Accept(";")) Next();
      return;
    }
    if (token_.starts_with('.')) {
      statement.kind = Statement::kVariable;
      statement.variable = ParseVariable();
      for (; Accept(","); statement.variable.name = Next()) {
        body.push_back(statement);
      }
      Expect(";");
    } else {
      if (Accept("@")) {
        statement.guard_is_negated = Accept("!");
        statement.guard = Next();
      }
      statement.text = Next();
      if (Accept(":")) statement.kind = Statement::kLabel;
      while (statement.kind == Statement::kInstruction && !Accept(";")) {
        statement.terms.push_back(ParseTerm());
        Accept(",");
      }
    }
    body.push_back(std::move(statement));
  }

  Term ParseTerm() {
    Term term;
    if (token_ == "{" || token_ == "(") {
      const char* const closer = Next() == "{" ? "}" : ")";
      for (term.is_list = true; !Accept(closer); Accept(",")) {
        term.items.push_back(ParseTerm());
      }
    } else if (Accept("[")) {
      term = ParseTerm();
      if (Accept("+")) term.number += ParseNumber();
      Expect("]");
    } else if (token_ == "-" ||
               std::isdigit(static_cast<unsigned char>(token_[0])) != 0) {
      term.number = ParseNumber();
    } else {
      if (!IsWordCharacter(token_[0])) Fail();
      term.name = Next();
      if (Accept("|")) return {.is_list = true, .items = {term, ParseTerm()}};
    }
    return term;
  }

  std::string_view text_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace

Syntax ParsePtx(std::string_view text) { return Parser(text).Run(); }

int TypeBytes(std::string_view type) {
  if (type == "pred") return 1;
  if (type == "bf16") return 2;
  if (type == "tf32") return 4;
  if (type.empty() || std::string_view("bsuf").find(type[0]) == type.npos) {
    return 0;
  }
  for (const int bytes : {1, 2, 4, 8}) {
    if (type.substr(1) == std::to_string(8 * bytes)) return bytes;
  }
  return 0;
}

}  // namespace ingot::emulator
