# shellcheck shell=bash
# Sandboxes: a Debian root in private mount, network, UTS, IPC and PID namespaces. Needs roots.sh.
# Each has a folder of its own, which takes whatever it writes, so the root stays as it was built.

# Prints the sandbox's first process, if it lives. A pid file can outlive its process, so the name counts too.
sandbox_pid() {
    local pid
    pid=$(cat "$1/pid" 2>/dev/null) && grep -qsxzF "sandbox:$1" "/proc/$pid/cmdline" && echo "$pid"
}

sandbox_is_running() { sandbox_pid "$1" >/dev/null; }
sandbox_has_started_or_failed() { sandbox_is_running "$1" || ! kill -0 "$2" 2>/dev/null; }

# start_sandbox DIR ROOT HOSTNAME [OUTSIDE:INSIDE[:ro]]...: the last arguments are folders to share with it.
start_sandbox() {
    local dir=$1
    rm -rf --one-file-system "$dir"
    mkdir -p "$dir"
    setsid unshare --mount --net --uts --ipc --pid --fork --kill-child \
        "$LIB/sandbox-init" "$@" </dev/null &>"$dir/log" &
    if ! await 60 sandbox_has_started_or_failed "$dir" $! || ! sandbox_is_running "$dir"; then
        kill -KILL $! 2>/dev/null
        cat "$dir/log" >&2
        fail "could not make a sandbox in $dir" "it needs root, namespaces and overlayfs; in a container, use --privileged"
    fi
    disown $!
}

# Sets `enter` to the words that run a command in the sandbox, as root, with none of the caller's environment.
# They are words, not a function, so that a caller can exec them or give them to timeout.
# shellcheck disable=SC2034
find_sandbox() {
    local pid
    pid=$(sandbox_pid "$1") || return
    enter=(nsenter --target "$pid" --mount --net --uts --ipc --pid --root --wd
        env -i HOME=/root PATH=/usr/sbin:/usr/bin ${TERM:+"TERM=$TERM"})
}

# The kernel ends every process of a PID namespace when the first one ends.
stop_sandbox() {
    local pid
    pid=$(sandbox_pid "$1") || return 0
    kill -KILL "$pid"
    await 60 test ! -e "/proc/$pid" || fail "the sandbox in $1 did not end" "look at process $pid"
}
