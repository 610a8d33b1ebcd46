# shellcheck shell=bash
# Python's tools, each set in an environment of its own below target/.

# python_tools NAME REQUIREMENT...: installs them unless that is done, and puts them first on PATH.
python_tools() {
    local dir=$PWD/target/python/$1 wanted="${*:2}"
    if [[ $(cat "$dir/installed" 2>/dev/null) != "$wanted" ]]; then
        echo "Installing from PyPI, in $dir: $wanted"
        python3 -m venv --clear "$dir"
        "$dir/bin/pip" install --quiet "${@:2}"
        echo "$wanted" >"$dir/installed"
    fi
    PATH=$dir/bin:$PATH
}
