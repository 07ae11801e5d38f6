#!/bin/sh
# Installs what is missing for one goal, and does nothing when all is there.
#
#     scripts/setup.sh [build|test|lint]     each goal includes those before it
#     scripts/setup.sh bench                 includes build
#
# System packages come from apt. Without apt, the missing ones are listed by their Debian names.
set -eu
cd "$(dirname "$0")/.."

python=${PYTHON:-/usr/bin/python3} # the system's, which sees the system's PyTorch
venv=build/venv
venv_option=--system-site-packages

has_command() {
    command -v "$1"
}

has_library() {
    pkg-config --exists "$1"
}

has_header() {
    echo "#include <$1>" | ${CC:-cc} -E -x c -
}

has_module() {
    "$python" -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$1'))"
}

# clang cannot read gcc's copy of omp.h.
has_clang_header() {
    clang-tidy --checks='-*,misc-redundant-expression' /dev/null -- -x c -include "$1"
}

# need PACKAGE PROBE...: prints the package's name if the probe fails.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || printf '%s ' "$package"
}

missing_for_build() {
    need gcc has_header omp.h
    need libc6-dev has_header stdio.h
    need pkg-config has_command pkg-config
    need libvips-dev has_library vips
    need libjpeg-dev has_library libjpeg
    need libmicrohttpd-dev has_library libmicrohttpd
    need libjansson-dev has_library jansson
    need uuid-dev has_library uuid
    need libsodium-dev has_library libsodium
    need libdeflate-dev has_library libdeflate
    need libyaml-dev has_library yaml-0.1
    need libexpat1-dev has_library expat
    need libsqlite3-dev has_library sqlite3
    need libarchive-dev has_library libarchive
    need zlib1g-dev has_library zlib
    need libdnnl-dev has_header dnnl.h
}

missing_for_test() {
    missing_for_build
    need libcmocka-dev has_library cmocka
    need curl has_command curl
    need ca-certificates test -s /etc/ssl/certs/ca-certificates.crt -o ! -f /etc/debian_version
    need python3-venv has_module ensurepip
    need python3-scipy has_module scipy
    need python3-torch has_module torch
    need python3-torchvision has_module torchvision
}

missing_for_lint() {
    missing_for_test
    need clang-format has_command clang-format
    need clang-tidy has_command clang-tidy
    need libomp-dev has_clang_header omp.h
    need shellcheck has_command shellcheck
}

missing_for_bench() {
    missing_for_build
    need python3-venv has_module ensurepip
    need wrk has_command wrk
    need g++ has_command g++ # for torch.compile
    need python3-dev test -f "$("$python" -c \
        'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        sudo "$@"
    fi
}

can_install() {
    has_command apt-get && { [ "$(id -u)" = 0 ] || has_command sudo; }
}

install_packages() {
    missing=$("missing_for_$goal")
    if [ -n "$missing" ] && can_install >/dev/null; then
        echo "Installing $missing" >&2
        # One stale third-party source fails the update, and need not stop the installation.
        as_root apt-get -qq update || true
        # shellcheck disable=SC2086 # a word for each package
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq install --no-install-recommends $missing || true
        missing=$("missing_for_$goal")
    fi
    if [ -n "$missing" ]; then
        echo "Install these Debian packages, or your system's equivalents: $missing" >&2
        exit 1
    fi
}

# A copy of the file, made last, records that all of it was installed.
install_requirements() {
    installed=$venv/installed-$(basename "$1")
    if cmp -s "$1" "$installed"; then
        return
    fi
    echo "Installing $1 into $venv" >&2
    "$python" -m venv ${venv_option:+"$venv_option"} "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
    cp "$1" "$installed"
}

goal=${1:-build}
case $goal in
build)
    install_packages
    ;;
test)
    install_packages
    install_requirements tests/requirements.txt
    ;;
lint)
    install_packages
    install_requirements tests/requirements.txt
    install_requirements scripts/lint-requirements.txt
    ;;
bench)
    # The peers get the newest PyTorch, and so an environment of their own.
    venv=build/bench/venv
    venv_option=
    install_packages
    install_requirements bench/requirements.txt
    ;;
*)
    echo "Usage: $0 [build|test|lint|bench]" >&2
    exit 2
    ;;
esac
