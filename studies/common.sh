# What the studies' scripts share. It takes DATA and OUT off the arguments. SEEDS replaces theirs.
# shellcheck shell=sh disable=SC2034 # the scripts read these
set -eu
[ $# -ge 2 ] || { echo "Usage: $0 DATA OUT [OPTION...]" >&2; exit 2; }
polypd=${POLYPD:-$(dirname "$0")/../build/polypd}
data=$(realpath "$1")
out=$2
shift 2

# arm ARCHITECTURE [NAME SETTING]
arm() {
    echo "$1:name=${2:-$1}${3:+,$3}${CHANGES:+,$CHANGES}"
}

# compare RECIPE OPTION... With SIDE_BY_SIDE=N, that many runs go at once on a thread each, which
# small networks finish sooner than one run on N threads.
compare() {
    set -- "$polypd" compare --out "$out" --recipe "$@"
    if [ -n "${SIDE_BY_SIDE:-}" ]; then
        seq "$SIDE_BY_SIDE" | xargs -P 0 -I '{}' "$@" --threads 1 --shard "{}/$SIDE_BY_SIDE"
    else
        "$@"
    fi
}
