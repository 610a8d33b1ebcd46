# shellcheck shell=bash
# Debian systems in folders, built once and kept outside the checkout. Needs common.sh.

LIB=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
CACHE=${FARM_TEST_CACHE:-/var/tmp/farm-test}
readonly LIB CACHE

# What is kept in the cache is later run as root, so nobody else may have put it there.
prepare_cache() {
    ((EUID == 0)) || fail "namespaces and Debian roots need root" "run this with sudo"
    mkdir -p "$CACHE"
    [[ -O $CACHE && ! -L $CACHE ]] || fail "$CACHE belongs to another user" "set FARM_TEST_CACHE to another folder"
    chmod 700 "$CACHE"
}

# Prints a short name for what is on stdin.
digest() { sha256sum | cut -c 1-12; }

# build_once DIR WHAT COMMAND [ARGUMENT...]: unless DIR exists, runs `COMMAND FOLDER ARGUMENT...` to fill a new folder.
# That becomes DIR only when the command has succeeded, so a DIR that exists is whole.
build_once() (
    exec {lock}>"$1.lock"
    flock "$lock"
    [[ ! -d $1 ]] || exit 0
    echo "Building $2 in $1. This takes minutes, once." >&2
    unfinished=$1.unfinished
    rm -rf --one-file-system "$unfinished"
    mkdir -m 755 "$unfinished"
    if ! ("$3" "$unfinished" "${@:4}") </dev/null &>"$1.log" {lock}>&-; then
        tail -n 20 "$1.log" >&2
        fail "could not build $2" "see $1.log"
    fi
    mv "$unfinished" "$1"
)

fill_root() {
    timeout --foreground --signal=KILL 1h \
        unshare --mount --pid --fork --kill-child --mount-proc "$LIB/build-root" "$@"
}

# debian_root SUITE PACKAGE...: prints the folder of such a system. Its name changes with the recipe.
debian_root() {
    local root
    root=$CACHE/$1-$({ echo "$*" && cat "$LIB/build-root"; } | digest)
    build_once "$root" "Debian $1" fill_root "$@" && echo "$root"
}
