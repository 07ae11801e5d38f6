#!/bin/sh
# Runs every static check, or those named, and reports all that fail.
#
#     scripts/lint.sh [folders|format|shell|python|tidy|cuda]...
#
# `scripts/setup.sh lint` installs the tools.
# shellcheck disable=SC2317 # the checks are called by name
set -eu
cd "$(dirname "$0")/.."

python=build/venv/bin/python
needs_toolkit='^./[a-z]*/cuda/'

# sources TEST...: the project's files that pass find's tests, one a line.
sources() {
    find . \( -path './.*' -o -path './build*' \) -prune -o -type f \( "$@" \) -print | sort
}

check_folders() {
    scripts/check-folders
}

check_format() {
    sources -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' | xargs clang-format --dry-run --Werror
}

check_shell() {
    shellcheck -x -P SCRIPTDIR scripts/*.sh studies/*.sh scripts/check-folders .ci/run
}

check_python() {
    "$python" -m ruff check --quiet . &&
        "$python" -m ruff format --quiet --check . &&
        sources -path './bench/*.py' | xargs -r "$python" -m mypy
}

# tidy FLAG...: checks the files on standard input, on all cores. Without carets, clang does not
# count aloud the warnings that it hid in system headers.
tidy() {
    xargs -P "$(nproc)" -I '{}' clang-tidy --quiet '{}' -- -fno-caret-diagnostics "$@"
}

# shellcheck disable=SC2086 # a word for each flag
check_tidy() {
    flags=$(make -s --no-print-directory print-flags) || return
    kernels='./inference/cpu/kernels/*'
    status=0
    sources -name '*.c' ! -path "$kernels" | grep -Ev "$needs_toolkit" | tidy $flags || status=1
    sources -name '*.c' -path "$kernels" | tidy $flags -mavx2 -mfma -DCPU_LEVEL=avx2 || status=1
    return $status
}

# The kernels are checked as the C that the stand-in is built from.
# shellcheck disable=SC2086 # a word for each flag
check_cuda() {
    flags=$(make -s --no-print-directory print-flags) || return
    cuda_flags=$(make -s --no-print-directory print-cuda-flags) || return
    if [ -z "$cuda_flags" ]; then
        echo "lint: skipped, since there is no CUDA toolkit with cuDNN"
        return
    fi
    sources -name '*.c' -o -name '*.cu' | grep -E "$needs_toolkit" |
        tidy $flags $cuda_flags -include tests/cuda/shim.h -x c
}

[ $# -gt 0 ] || set -- folders format shell python tidy cuda
failed=
for check in "$@"; do
    echo "lint: $check"
    "check_$check" || failed="$failed $check"
done
if [ -n "$failed" ]; then
    echo "lint failed:$failed" >&2
    exit 1
fi
