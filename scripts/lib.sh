# shellcheck shell=bash
# What the shell scripts share. Source it.
set -euo pipefail

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

# Meson's options for a build with clang and a sanitizer. A report needs no more than lines of the debug data.
# shellcheck disable=SC2034
sanitized=(-Db_lundef=false -Doptimization=1 -Ddebug=false -Dc_args=-gline-tables-only)

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the script. Given "--help" that is a success; given another word, an error.
usage() {
    local text
    text=$(sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0")
    if [[ $1 == --help || $1 == -h ]]; then
        echo "$text"
        exit 0
    fi
    printf "%s: cannot use '%s'\n%s\n" "${0##*/}" "$1" "${text%%$'\n'*}" >&2
    exit 2
}

heading() {
    if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
        printf '\n\e[1m%s\e[0m\n' "$*"
    else
        printf '\n== %s\n' "$*"
    fi
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    if ((status)); then
        echo "$output" >&2
    fi
    return "$status"
}

# configure FOLDER [MESON OPTION...]: sets a build folder up, unless it is that already.
configure() {
    local folder=$1
    shift
    [[ -e $folder/build.ninja ]] || quietly meson setup "$folder" "$checkout" "$@"
}

# build FOLDER [TARGET...]
build() {
    local folder=$1
    shift
    echo "Building in $folder" >&2
    quietly ninja -C "$folder" "$@"
}

# The project's files with these endings, committed or not. It needs no repository.
sources() {
    local ending
    for ending; do
        (cd "$checkout" && find . -path './build*' -prune -o -path ./.git -prune -o -path ./tests/fuzz/seeds \
            -prune -o -type f -name "*$ending" -printf '%P\n' | sort)
    done
}
