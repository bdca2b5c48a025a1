#!/bin/sh
# Prints the C source that compiles the given policy files into the binary.
set -eu

echo '#include "wg/profiles.h"'
echo 'const wg_builtin wg_builtins[] = {'
for file; do
    echo "{\"${file##*/}\", (const char *)(const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{0}};'
