"""Captures built-in globals, which a file cannot both read and redefine."""

# buildifier: disable=native-cc-info
BUILTIN_CC_INFO = CcInfo

# buildifier: disable=native-cc-common
builtin_cc_common = cc_common
