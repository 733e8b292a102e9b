#!/usr/bin/env bash
# Copies programs into a folder that another image will mount, each with its own loader and libraries,
# so that they run there whatever C library that image has.
#
# usage: lend-tools.sh FOLDER PROGRAM...
set -euo pipefail
folder=$1
shift
mkdir -p "$folder/lib"

for program; do
  path=$(command -v "$program") || {
    echo "The image has no $program."
    exit 1
  }
  cp -L "$path" "$folder/lib/$program"
  loader=
  # ldd fails for a static program, which needs nothing more.
  for library in $(ldd "$path" 2>/dev/null | grep -o '/[^ ]*' || true); do
    cp -Lf "$library" "$folder/lib/"
    case ${library##*/} in ld-*) loader="$folder/lib/${library##*/} --library-path $folder/lib" ;; esac
  done
  # shellcheck disable=SC2016 # The arguments are the wrapper's.
  printf '#!/bin/sh\nexec %s %s "$@"\n' "$loader" "$folder/lib/$program" >"$folder/$program"
  chmod +x "$folder/$program"
done
