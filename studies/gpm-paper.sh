#!/bin/sh
# Repeats Tables 2 and 3 of the GPM paper, and adds the control that it lacks. If it is stopped, run
# it again.
#
#     studies/gpm-paper.sh DATA OUT [OPTION...]
#
# DATA holds train/Kvasir-SEG, train/CVC-ClinicDB and the test sets under test/. Options go to
# `polypd compare`. CHANGES is laid over every arm's recipe. DEPTH_MODEL (polyp) makes the depth maps,
# once and from whole frames, as in the paper. With ONLY_UNET=1 the other two networks are left out.
# shellcheck disable=SC2046,SC2086 # a word for each arm
. "$(dirname "$0")/common.sh"

# A copy of a data set, made of links, with a depth map for every frame.
add_depth() {
    copy=$out/data/$1
    [ -d "$copy/depth" ] && return
    "$polypd" segment "$data/$1/images" --model "${DEPTH_MODEL:-polyp}" --include depth \
        --out "$out/maps/$1"
    mkdir -p "$copy/linking"
    ln -sfn "$data/$1/images" "$copy/images"
    ln -sfn "$data/$1/masks" "$copy/masks"
    for map in "$out/maps/$1"/*.depth.png; do
        ln -f "$map" "$copy/linking/$(basename "$map" .depth.png).png"
    done
    mv "$copy/linking" "$copy/depth"
}

for set in "$data/train/Kvasir-SEG" "$data/train/CVC-ClinicDB" "$data"/test/*/; do
    add_depth "${set#"$data"/}"
done

arms="$(arm unet) $(arm unet-gpm) $(arm unet-gpm unet-gpm-control prior=another-frame)"
[ -n "${ONLY_UNET:-}" ] ||
    arms="$arms $(arm unet-v2) $(arm unet-v2-gpm) $(arm vm-unet-v2) $(arm vm-unet-v2-gpm)
          $(arm vm-unet-v2-gpm vm-unet-v2-gpm-top gpm_order=shallowest-first)"

# The paper has five seeds, and names none.
compare gpm-paper --seeds "${SEEDS:-42,123,456,789,1024}" --arch $arms \
    --data "$out/data/train/Kvasir-SEG" "$out/data/train/CVC-ClinicDB" \
    --test "$out"/data/test/* "$@"
