// Writes values as Python's json.dumps does.

#include <map>
#include <optional>
#include <string>

#include "runtime/chat/builtins.h"
#include "runtime/chat/operators.h"
#include "runtime/tokenizer/utf8.h"

namespace ingot::chat_internal {
namespace {

class JsonWriter {
 public:
  JsonWriter(Context& context, Arguments& arguments) : context_(context) {
    ascii_ = IsTrue(arguments.Take("ensure_ascii", Value::None()));
    Value indent = arguments.Take("indent", Value::None());
    if (indent.is_number()) {
      indent = Arithmetic(context, "*", Value::String(" "), indent);
    }
    if (!indent.is(Type::kNone)) {
      indent_ = AsString(context, indent);
      comma_ = ",";
    }
    const Value separators = arguments.Take("separators", Value::None());
    if (separators.is_array() && separators.items->size() == 2) {
      comma_ = AsString(context, separators[0]);
      colon_ = AsString(context, separators[1]);
    } else if (!separators.is(Type::kNone)) {
      context.Unsupported("these separators for `tojson`");
    }
    sorted_ = IsTrue(arguments.Take("sort_keys", Value::None()));
  }

  void Write(const Value& value, int depth) {
    if (value.is(Type::kNone)) {
      out_ += "null";
    } else if (value.is(Type::kBool)) {
      out_ += value.number ? "true" : "false";
    } else if (value.is(Type::kInt)) {
      out_ += std::to_string(value.number);
    } else if (value.is(Type::kString)) {
      WriteString(value.text);
    } else if (value.is_array() || value.is(Type::kDict)) {
      WriteContainer(value, depth);
    } else {
      context_.WrongType(value, "a value that JSON can hold");
    }
  }

  const std::string& out() const { return out_; }

 private:
  void WriteContainer(const Value& value, int depth) {
    const bool is_dict = value.is(Type::kDict);
    const Values items = is_dict && sorted_ ? Sorted(value) : *value.items;
    out_ += is_dict ? '{' : '[';
    for (const Value& item : items) {
      if (&item != items.data()) out_ += comma_;
      NewLine(depth + 1);
      if (is_dict) {
        WriteString(Key(item));
        out_ += colon_;
      }
      Write(is_dict ? item[1] : item, depth + 1);
    }
    if (!items.empty()) NewLine(depth);
    out_ += is_dict ? '}' : ']';
  }

  const std::string& Key(const Value& pair) {
    if (!pair[0].is(Type::kString)) {
      context_.Unsupported("`tojson` of a key that is not a string");
    }
    return pair[0].text;
  }

  Values Sorted(const Value& dict) {
    std::map<std::string_view, const Value*> by_key;
    for (const Value& pair : *dict.items) by_key[Key(pair)] = &pair;
    Values pairs;
    for (const auto& [key, pair] : by_key) pairs.push_back(*pair);
    return pairs;
  }

  void NewLine(int depth) {
    if (!indent_) return;
    out_ += '\n';
    for (int i = 0; i < depth; ++i) out_ += *indent_;
  }

  void WriteString(std::string_view text) {
    constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
    out_ += '"';
    for (size_t at = 0; at < text.size();) {
      const auto [code, size] = tokenizer_internal::CharAt(text, at);
      if (const size_t i = kEscaped.find(text[at]); i != kEscaped.npos) {
        out_ += {'\\', "\"\\bfnrt"[i]};
      } else if (code >= ' ' && (!ascii_ || code <= '~')) {
        out_ += text.substr(at, size);
      } else if (code < 0x10000) {
        WriteUtf16(code);
      } else {
        WriteUtf16(0xD800 + ((code - 0x10000) >> 10));
        WriteUtf16(0xDC00 + (code & 0x3FF));
      }
      at += size;
    }
    out_ += '"';
  }

  void WriteUtf16(uint32_t unit) {
    out_ += "\\u";
    for (int shift = 12; shift >= 0; shift -= 4) {
      out_ += "0123456789abcdef"[unit >> shift & 15];
    }
  }

  Context& context_;
  bool ascii_;
  bool sorted_;
  std::optional<std::string> indent_;
  std::string comma_ = ", ";
  std::string colon_ = ": ";
  std::string out_;
};

}  // namespace

Value ToJson(Context& context, const Value& value, Arguments& arguments) {
  JsonWriter writer(context, arguments);
  writer.Write(value, 0);
  return Value::String(writer.out());
}

}  // namespace ingot::chat_internal
