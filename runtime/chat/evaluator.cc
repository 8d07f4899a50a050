#include "runtime/chat/evaluator.h"

#include <charconv>
#include <cstdint>
#include <utility>

#include "runtime/chat/builtins.h"
#include "runtime/chat/operators.h"

namespace ingot::chat_internal {
namespace {

// Macros that call each other stop here, well before a small stack ends.
constexpr int kDeepestCall = 32;

// The variables of a kScope. The build has decided which scope owns each name.
struct Scope {
  Scope* parent;
  Value variables = Value::Of(Type::kDict, {});
};

// Makes `loop` describe the item at `index`.
void Advance(Value& loop, const Values& items, int64_t index) {
  const int64_t size = items.size();
  const auto set = [&](std::string_view name, const Value& value) {
    loop.Set(Value::String(name), value);
  };
  set("index0", Value::Int(index));
  set("index", Value::Int(index + 1));
  set("revindex0", Value::Int(size - index - 1));
  set("revindex", Value::Int(size - index));
  set("length", Value::Int(size));
  set("first", Value::Bool(index == 0));
  set("last", Value::Bool(index == size - 1));
  set("previtem", index > 0 ? items[index - 1] : Value::Undefined("previtem"));
  set("nextitem",
      index < size - 1 ? items[index + 1] : Value::Undefined("nextitem"));
}

class Evaluator {
 public:
  Evaluator(const Tree& tree, const Value& inputs)
      : context_(tree), inputs_(inputs) {}

  ~Evaluator() {
    for (const Value& object : mutable_objects_) object.items->clear();
  }

  Result<std::string> Render() {
    const Node& root = context_.tree().root;
    Scope nothing{nullptr};
    Scope top = Enter(root, nothing);
    top_ = &top;
    Run(root[0], top);
    if (!context_.status().ok()) return context_.status();
    return std::move(out_);
  }

 private:
  enum class Jump : uint8_t { kNone, kBreak, kContinue };

  bool Stopped() const {
    return jump_ != Jump::kNone || !context_.status().ok();
  }

  Context& At(const Node& node) {
    context_.set_line(node.line);
    return context_;
  }

  Scope Enter(const Node& node, Scope& parent) {
    Scope scope{&parent};
    for (size_t i = 1; i < node.children.size(); ++i) {
      scope.variables.Set(Value::String(node[i].text),
                          Eval(node[i][0], parent));
    }
    return scope;
  }

  void Run(const Node& node, Scope& scope) {
    if (Stopped()) return;
    switch (node.kind) {
      case Kind::kBlock:
        for (const Node& statement : node.children) Run(statement, scope);
        break;
      case Kind::kScope: {
        Scope inner = Enter(node, scope);
        Run(node[0], inner);
        break;
      }
      case Kind::kOutput:
        for (const Node& child : node.children) {
          const Value value = Eval(child, scope);
          if (!Stopped()) out_ += ToText(At(child), value);
        }
        break;
      case Kind::kIf:
        Run(node[IsTrue(Eval(node[0], scope)) ? 1 : 2], scope);
        break;
      case Kind::kFor:
        RunLoop(node, scope);
        break;
      case Kind::kAssign:
        Assign(node[0], Eval(node[1], scope), scope);
        break;
      case Kind::kBreak:
        jump_ = Jump::kBreak;
        break;
      case Kind::kContinue:
        jump_ = Jump::kContinue;
        break;
      default:
        At(node).Unsupported(node.text);
    }
  }

  void Assign(const Node& target, const Value& value, Scope& scope) {
    if (Stopped()) return;
    if (target.kind == Kind::kName) {
      scope.variables.Set(Value::String(target.text), value);
    } else if (target.kind == Kind::kAttribute) {
      Value object = Eval(target[0], scope);
      if (!object.is(Type::kNamespace)) {
        At(target).WrongType(object, "a namespace");
        return;
      }
      object.Set(Value::String(target.text), value);
      ++namespace_writes_;
      ++namespace_uses_;
    } else {
      const Values items = Iterate(At(target), value);
      if (items.size() != target.children.size()) {
        context_.Fail("the number of values to unpack is wrong");
        return;
      }
      for (size_t i = 0; i < items.size(); ++i) {
        Assign(target[i], items[i], scope);
      }
    }
  }

  bool PassesFilter(const Node& node, const Value& item, Scope& scope) {
    const Node& filter = node[3];
    if (filter.kind == Kind::kNone) return true;
    Scope inner = Enter(filter, scope);
    Assign(node[0], item, inner);
    return IsTrue(Eval(filter[0], inner));
  }

  void RunLoop(const Node& node, Scope& scope) {
    const Value iterable = Eval(node[1], scope);
    Values items = Iterate(At(node), iterable);
    // Jinja filters as it goes, but `loop` needs to know the items ahead. That
    // comes to the same unless a namespace changes meanwhile.
    const bool has_loop = !node.text.empty();
    const int64_t writes = namespace_writes_;
    const int64_t uses = namespace_uses_;
    if (has_loop) {
      for (const Value& item : std::exchange(items, {})) {
        if (PassesFilter(node, item, scope)) items.push_back(item);
      }
    }
    const bool filter_used_namespace = namespace_uses_ != uses;
    Value loop = Track(Value::Of(Type::kLoop, {}));
    bool finished_one = false;
    for (size_t i = 0; i < items.size() && !Stopped(); ++i) {
      if (!has_loop && !PassesFilter(node, items[i], scope)) continue;
      Scope inner = Enter(node[2], scope);
      if (has_loop) {
        Advance(loop, items, i);
        inner.variables.Set(Value::String("loop"), loop);
      }
      Assign(node[0], items[i], inner);
      Run(node[2][0], inner);
      const Jump jump = std::exchange(jump_, Jump::kNone);
      if (jump == Jump::kBreak) break;
      finished_one |= jump == Jump::kNone;
    }
    if (filter_used_namespace && namespace_writes_ != writes) {
      At(node).Unsupported(
          "a loop that uses `loop`, filters by a namespace and changes one");
    }
    if (!finished_one) Run(node[4], scope);
  }

  Value Track(Value object) {
    if (object.is(Type::kNamespace) || object.is(Type::kLoop)) {
      mutable_objects_.push_back(object);
    }
    return object;
  }

  Value Capture(const Node& statement, Scope& scope) {
    std::string outer = std::exchange(out_, {});
    Run(statement, scope);
    return Value::String(std::exchange(out_, std::move(outer)));
  }

  Value CallMacro(const Node& macro, Arguments& arguments) {
    if (depth_ == kDeepestCall) {
      return context_.Unsupported("macros that call each other so deeply");
    }
    ++depth_;
    Scope scope = Enter(macro[0], *top_);
    std::vector<const Node*> lacking;
    for (size_t i = 1; i < macro.children.size(); ++i) {
      const std::optional<Value> given = arguments.Take(macro[i].text);
      if (given) scope.variables.Set(Value::String(macro[i].text), *given);
      if (!given) lacking.push_back(&macro[i]);
    }
    arguments.Finish(context_, macro.text);
    for (const Node* parameter : lacking) {
      scope.variables.Set(Value::String(parameter->text),
                          Eval((*parameter)[0], scope));
    }
    Value text = Capture(macro[0][0], scope);
    --depth_;
    return text;
  }

  Value Call(const Node& node, Scope& scope) {
    const Value first = Eval(node[0], scope);
    Arguments arguments;
    for (size_t i = 1; i < node.children.size(); ++i) {
      if (node[i].kind == Kind::kNamed) {
        arguments.keywords.push_back(
            Value::Of(Type::kTuple,
                      {Value::String(node[i].text), Eval(node[i][0], scope)}));
      } else {
        arguments.positional.push_back(Eval(node[i], scope));
      }
    }
    if (Stopped()) return {};
    Context& context = At(node);
    Value result;
    if (node.kind == Kind::kMethod) {
      result = CallMethod(context, node.text, first, arguments);
    } else if (node.kind == Kind::kFilter) {
      result = CallFilter(context, node.text, first, arguments);
    } else if (node.kind == Kind::kTest) {
      result = Value::Bool(CallTest(context, node.text, first, arguments));
    } else if (first.is(Type::kFunction)) {
      result = Track(CallFunction(context, first.text, arguments));
    } else if (first.is(Type::kMacro)) {
      result = CallMacro(*first.macro, arguments);
    } else {
      context.WrongType(first, "a macro or a function");
    }
    arguments.Finish(context, node.text.empty() ? first.text : node.text);
    return result;
  }

  Value CompareChain(const Node& node, Scope& scope) {
    Value left = Eval(node[0], scope);
    for (size_t i = 1; i < node.children.size(); ++i) {
      Value right = Eval(node[i][0], scope);
      if (!Compare(At(node), node[i].text, left, right)) {
        return Value::Bool(false);
      }
      left = std::move(right);
    }
    return Value::Bool(true);
  }

  Value LookUp(std::string_view name, const Scope* scope) {
    const Value key = Value::String(name);
    for (; scope; scope = scope->parent) {
      if (const Value* found = scope->variables.Find(key)) return *found;
    }
    return Value::Undefined(name);
  }

  Value Eval(const Node& node, Scope& scope) {
    if (Stopped()) return {};
    switch (node.kind) {
      case Kind::kName:
        return LookUp(node.text, &scope);
      case Kind::kAnd:
      case Kind::kOr: {
        Value left = Eval(node[0], scope);
        if (IsTrue(left) == (node.kind == Kind::kOr)) return left;
        return Eval(node[1], scope);
      }
      case Kind::kChoice:
        return Eval(node[IsTrue(Eval(node[0], scope)) ? 1 : 2], scope);
      case Kind::kCompare:
        return CompareChain(node, scope);
      case Kind::kCall:
      case Kind::kMethod:
      case Kind::kFilter:
      case Kind::kTest:
        return Call(node, scope);
      case Kind::kCapture:
        return Capture(node[0], scope);
      case Kind::kMacro: {
        Value macro;
        macro.type = Type::kMacro;
        macro.macro = &node;
        return macro;
      }
      default: {
        Values operands;
        for (const Node& child : node.children) {
          operands.push_back(Eval(child, scope));
        }
        return Stopped() ? Value() : Apply(node, std::move(operands));
      }
    }
  }

  // For the nodes that need just the values of all their children.
  Value Apply(const Node& node, Values operands) {
    Context& context = At(node);
    switch (node.kind) {
      case Kind::kUndefined:
        return Value::Undefined(node.text);
      case Kind::kNone:
        return Value::None();
      case Kind::kBool:
        return Value::Bool(node.text == "1");
      case Kind::kInt: {
        Value value = Value::Int(0);
        std::from_chars(node.text.data(), node.text.data() + node.text.size(),
                        value.number);
        return value;
      }
      case Kind::kString:
        return Value::String(node.text);
      case Kind::kList:
        return Value::Of(Type::kList, std::move(operands));
      case Kind::kTuple:
        return Value::Of(Type::kTuple, std::move(operands));
      case Kind::kDict: {
        Value dict = Value::Of(Type::kDict, {});
        for (const Value& pair : operands) {
          dict.Set(AsKey(context, pair[0]), pair[1]);
        }
        return dict;
      }
      case Kind::kFunction: {
        Value function = Value::String(node.text);
        function.type = Type::kFunction;
        return function;
      }
      case Kind::kInput:
        return GetItem(context, inputs_, Value::String(node.text));
      case Kind::kAttribute:
        namespace_uses_ += operands[0].is(Type::kNamespace);
        return GetAttribute(context, operands[0], node.text);
      case Kind::kItem:
        namespace_uses_ += operands[0].is(Type::kNamespace);
        return GetItem(context, operands[0], operands[1]);
      case Kind::kSlice:
        return Slice(context, operands[0], operands[1], operands[2],
                     operands[3]);
      case Kind::kNot:
        return Value::Bool(!IsTrue(operands[0]));
      case Kind::kArithmetic:
        return Arithmetic(context, node.text, operands[0], operands[1]);
      case Kind::kConcat: {
        Value joined = Value::String("");
        for (const Value& part : operands) joined.text += ToText(context, part);
        return joined;
      }
      default:
        return context.Unsupported(node.text);
    }
  }

  Context context_;
  const Value& inputs_;
  Scope* top_ = nullptr;  // Where every macro is defined.
  std::string out_;
  Jump jump_ = Jump::kNone;
  int depth_ = 0;
  int64_t namespace_uses_ = 0;
  int64_t namespace_writes_ = 0;
  // These may come to hold themselves, so they are emptied at the end.
  Values mutable_objects_;
};

}  // namespace

Result<std::string> Evaluate(const Tree& tree, const Value& inputs) {
  return Evaluator(tree, inputs).Render();
}

}  // namespace ingot::chat_internal
