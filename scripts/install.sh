#!/bin/sh
# Sets up .venv and the system's packages. Whatever is already in place is left alone.
set -eu
cd "$(dirname "$0")/.."

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# Usage: system_install WHAT APT_PACKAGE DNF_PACKAGE BREW_PACKAGE
system_install() {
    if has apt-get; then
        line="apt-get install -y --no-install-recommends $2"
        # Debian would otherwise create a database cluster and start it, now and at every boot.
        setting=/etc/postgresql-common/createcluster.d/uplift.conf
        script="apt-get update -q; DEBIAN_FRONTEND=noninteractive $line -q"
        if [ "$2" = postgresql ]; then
            script="mkdir -p ${setting%/*}; trap 'rm $setting' EXIT; echo 'create_main_cluster = false' >$setting; $script"
        fi
    elif has dnf; then
        line="dnf install -y $3"
        script=$line
    elif has brew; then
        brew install "$4"
        return
    else
        fail "Missing: $1. Install it with your system's package manager, then run make again."
    fi
    if [ "$(id -u)" = 0 ]; then
        as_root=
    elif has sudo && sudo -n true 2>/dev/null; then
        as_root="sudo -n"
    else
        fail "Missing: $1. Run this line, then make again:" "    sudo $line"
    fi
    echo "Installing $1"
    $as_root sh -c "$script" || fail "Could not install $1. Run this line, then make again:" "    sudo $line"
}

find_python() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; then
            return
        fi
        [ -z "${PYTHON:-}" ] || break
    done
    fail "Found no Python 3.11, 3.12 or 3.13. Install one, or name it: make demo PYTHON=/path/to/python3.12"
}

base_python() {
    .venv/bin/python -c 'import sys; print(sys._base_executable)'
}

install_uv() {
    if ! .venv/bin/python -c '' 2>/dev/null; then
        find_python
        echo "Creating .venv"
        "$python" -m venv --clear --without-pip .venv
    fi
    # Debian's Python comes without ensurepip; another pip or uv can stand in for it.
    base=$(base_python)
    if has uv; then
        uv pip install -q --python .venv/bin/python uv
    elif "$base" -m pip --python .venv/bin/python --version >/dev/null 2>&1; then
        "$base" -m pip --python .venv/bin/python install -q --disable-pip-version-check uv
    else
        if ! "$base" -c 'import ensurepip' 2>/dev/null; then
            version=$("$base" -c 'import sysconfig; print(sysconfig.get_python_version())')
            system_install "Python's ensurepip" "python$version-venv" "python$version-pip" "python@$version"
        fi
        .venv/bin/python -m ensurepip >/dev/null
        .venv/bin/python -m pip install -q --disable-pip-version-check uv
    fi
}

install_packages() {
    # The folder counts too: a moved environment points at its old place.
    wanted=$({ pwd -P; cat pyproject.toml constraints.txt; } | cksum)
    [ "$wanted" != "$(cat .venv/installed 2>/dev/null)" ] || return 0
    [ "$(pwd -P)" = "$(cat .venv/folder 2>/dev/null || pwd -P)" ] || moved=--reinstall
    echo "Installing Python packages"
    # uv does not read pip's settings, where a company's mirror is usually named.
    index=${PIP_INDEX_URL:-$("$(base_python)" -m pip config get global.index-url 2>/dev/null || true)}
    [ -z "$index" ] || export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$index}"
    .venv/bin/uv pip install -q ${moved:-} --python .venv/bin/python --compile-bytecode -c constraints.txt -e '.[dev]'
    pwd -P >.venv/folder
    echo "$wanted" >.venv/installed
}

{ [ -x .venv/bin/uv ] && [ -x .venv/bin/python ]; } || install_uv
[ "${1:-}" != --uv-only ] || exit 0
install_packages

.venv/bin/python -I uplift_core/local/postgres_programs.py ||
    system_install PostgreSQL postgresql postgresql-server postgresql@17

if [ "$(uname)" = Linux ]; then
    .venv/bin/python -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null
else
    .venv/bin/python -c 'import lightgbm' 2>/dev/null
fi || system_install "the OpenMP library, which LightGBM needs" libgomp1 libgomp libomp
