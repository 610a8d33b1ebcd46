# shellcheck shell=bash
# What the scripts of the test clusters share: errors and waiting.

# fail PROBLEM ADVICE [STATUS]
fail() {
    printf 'error: %s\nhelp: %s\n' "$1" "$2" >&2
    exit "${3:-1}"
}

misuse() { fail "$1" "see $0 --help" 2; }

# await SECONDS COMMAND...: repeats the command until it succeeds, and fails at the deadline.
await() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        sleep "${AWAIT_INTERVAL:-0.1}"
    done
}
