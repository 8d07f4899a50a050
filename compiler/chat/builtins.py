"""The names that runtime/chat/builtins.h implements, so that a build can refuse the others."""

METHODS = {
    *("capitalize", "endswith", "find", "join", "lower", "lstrip", "replace", "rfind", "rstrip"),
    *("split", "startswith", "strip", "title", "upper", "get", "items", "keys", "values"),
}
FILTERS = {
    *("capitalize", "count", "d", "default", "first", "items", "join", "last", "length", "list"),
    *("lower", "map", "reject", "rejectattr", "replace", "reverse", "select", "selectattr"),
    *("string", "title", "tojson", "trim", "upper", "dictsort", "int"),
}
TESTS = {
    *("boolean", "defined", "eq", "equalto", "even", "false", "float", "ge", "greaterthan", "gt"),
    *("in", "integer", "iterable", "le", "lessthan", "lt", "mapping", "ne", "none", "number"),
    *("odd", "sequence", "string", "true", "undefined"),
}
