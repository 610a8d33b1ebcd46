#!/bin/bash
# See src/worker/startup/mod.rs. Stdin and stdout lead to the worker, and $1 is BASH_ENV if that is set.
exec 8<&0 9>&1 </dev/null >&2
(($# == 0)) || export BASH_ENV=$1
set --

# Shows the worker each command and the file that it is in, and runs it only when the worker has answered.
set -o functrace
trap '((${#BASH_SOURCE[@]} == 0)) || { printf "%s\0" "$BASH_COMMAND" "$BASH_SOURCE" >&9 && read -r -u 8 _; } || exit' DEBUG
# shellcheck source=/dev/null
[[ ! -e ${BASH_ENV-} ]] || . "$BASH_ENV"
trap - DEBUG

exec >&9
printf '\0%s\0' "$SHLVL"
compgen -A function
printf '\0'
compgen -v
printf '\0'
exec /usr/bin/env -0
