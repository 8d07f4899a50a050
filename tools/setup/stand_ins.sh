# shellcheck shell=bash
# Lets Bazel 7 work with no route to its registry or to GitHub. Source this
# after environments.sh.
#
# Bazel's own @bazel_tools depends on the modules below. A C++ build loads
# almost nothing from them, and stand_ins/ supplies that little.

STAND_IN_MODULES=(apple_support buildozer platforms protobuf rules_cc rules_java
  rules_license rules_proto rules_python zlib)
STAND_IN_REPOSITORIES=(bazel_skylib rules_cc rules_python)

# Prints the modules that calls to function $1 name in the MODULE.bazel text $2.
modules_named_by() {
  grep -oE "$1\([^)]*\)" <<<"$2" | sed -E "s/.*[( ,](module_)?name *= *[\"']([^\"']*).*/\2/" || true
}

# Succeeds if workspace $1 asks for nothing that only a download can supply.
stand_ins_suffice() {
  local module_file needed
  if grep -qsE '^[^#]*\b(http_archive|git_repository)\(' "$1"/WORKSPACE{,.bazel,.bzlmod}; then
    return 1
  fi
  [[ -f $1/MODULE.bazel ]] || return 0
  module_file=$(sed 's/#.*//' "$1/MODULE.bazel" | tr '\n' ' ')
  needed=$(modules_named_by bazel_dep "$module_file" |
    grep -vxF -e rules_cc -e platforms -e rules_ingot \
      -e "$(modules_named_by local_path_override "$module_file")") || true
  [[ -z $needed ]]
}

write_stand_ins() {
  local staging=$1 final=$2 name
  cp -r "$INGOT_ROOT/tools/setup/stand_ins/." "$staging"
  mkdir "$staging/empty_registry"
  {
    echo "common --lockfile_mode=off"
    echo "common '--registry=file://${final// /%20}/empty_registry'"
    for name in "${STAND_IN_MODULES[@]}"; do
      mkdir -p "$staging/$name"
      echo "module(name = \"$name\")" >"$staging/$name/MODULE.bazel"
      touch "$staging/$name/BUILD.bazel"
      echo "common '--override_module=$name=$final/$name'"
    done
    for name in "${STAND_IN_REPOSITORIES[@]}"; do
      mkdir -p "$staging/$name"
      touch "$staging/$name/"{WORKSPACE,BUILD.bazel}
      echo "common '--override_repository=$name=$final/$name'"
    done
  } >"$staging/bazelrc"
}

# Prints the path of a bazelrc that puts the stand-ins in place.
stand_ins_bazelrc() {
  local digest folder staging
  digest=$(cd "$INGOT_ROOT/tools/setup" &&
    find stand_ins.sh stand_ins -type f | LC_ALL=C sort | xargs sha256sum | sha256sum)
  folder=$(ingot_home)/stand-ins/${digest:0:12}
  if [[ ! -d $folder ]]; then
    mkdir -p "${folder%/*}"
    staging=$(mktemp -d "$folder.XXXXXX")
    write_stand_ins "$staging" "$folder"
    # The rename fails only when another run got there first.
    mv -T "$staging" "$folder" 2>/dev/null || rm -rf "$staging"
  fi
  echo "$folder/bazelrc"
}
