"""The C++ names of an exported model."""

load(":model.bzl", "display_label")

visibility("//rules/...")

def _is_word_character(character):
    return character in "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

def _is_identifier(name):
    return name and not name[0].isdigit() and all([_is_word_character(c) or c == "_" for c in name.elems()])

def _words(text):
    spaced = "".join([c if _is_word_character(c) else " " for c in text.elems()])
    return [word for word in spaced.split(" ") if word]

def default_class_name(name):
    return "".join([word[0].upper() + word[1:] for word in _words(name.split("/")[-1])])

def _symbol(label):
    # The words alone would give //a:b_c and //a/b:c one symbol.
    text = display_label(label)
    return "_".join(["ingot_program"] + _words(text) + ["%x" % (hash(text) & 0xffffffff)])

def cc_names(ctx, label = None):
    """Chooses and checks the names in a generated header.

    Args:
      ctx: The rule's context.
      label: The library's, if it is not the rule's own.

    Returns:
      A struct of strings: `class_name`, `namespace`, `symbol` and `include_path`.
    """
    label = label or ctx.label
    class_name = ctx.attr.class_name or default_class_name(label.name)
    if not _is_identifier(class_name):
        fail("'%s' cannot name a C++ class; set class_name to an identifier." % class_name)
    if not all([_is_identifier(part) for part in ctx.attr.namespace.split("::")]):
        fail("'%s' cannot name a C++ namespace; write namespace like 'acme::models'." % ctx.attr.namespace)
    return struct(
        class_name = class_name,
        namespace = ctx.attr.namespace,
        symbol = _symbol(label),
        include_path = (label.package + "/" + label.name + ".h").removeprefix("/"),
    )
