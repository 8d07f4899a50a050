# shellcheck shell=bash
# Lets Bazel 7 work with no route to its registry or to GitHub. Source this
# after environments.sh.
#
# Bazel's own @bazel_tools depends on the modules below. A C++ build loads
# almost nothing from them, and stand_ins/ supplies that little.

STAND_IN_MODULES=(apple_support buildozer platforms protobuf rules_cc rules_java
  rules_license rules_proto rules_python zlib)
STAND_IN_REPOSITORIES=(bazel_skylib rules_cc rules_python)

# Prints the text of files $@ on one line, without comments.
starlark_text() {
  sed 's/#.*//' "$@" 2>/dev/null | tr '\n' ' ' || true
}

# Prints the names that calls to the functions $1 are given in the text $2.
named_by() {
  grep -oE "\b($1)\([^)]*\)" <<<"$2" | sed -E "s/.*[( ,](module_)?name *= *[\"']([^\"']*).*/\2/" || true
}

# Succeeds if workspace $1 asks for nothing that only a registry or GitHub can supply.
stand_ins_suffice() {
  local module legacy needed
  module=$(starlark_text "$1/MODULE.bazel")
  legacy=$(starlark_text "$1"/WORKSPACE{,.bazel,.bzlmod})
  # The stand-ins have no toolchains, and no pip.
  if grep -qE "use_(extension|repo_rule)\( *[\"']@rules_(cc|python)//" <<<"$module"; then
    return 1
  fi
  needed=$(
    named_by bazel_dep "$module" | grep -vxF -e rules_cc -e rules_python -e platforms \
      -e rules_ingot -e "$(named_by local_path_override "$module")" || true
    named_by 'http_archive|git_repository' "$legacy" | grep -vxF rules_ingot
  ) || true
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
