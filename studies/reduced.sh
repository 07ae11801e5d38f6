#!/bin/sh
# Both papers' studies at a quarter of the width and 96 pixels, with three seeds: the five U-Nets, and
# U-Net plain, with GPM, and with GPM and another frame's depth. Two cores take about three hours with
# `--precision bf16` on a processor that has it. If it is stopped, run it again.
#
#     studies/reduced.sh DATA OUT [OPTION...]      as for gpm-paper.sh
. "$(dirname "$0")/common.sh"
export SIDE_BY_SIDE="${SIDE_BY_SIDE:-$(nproc)}" SEEDS=42,123,456
small=width=0.25,input_size=96

# So few and narrow steps would not get far at the paper's rate. The warm-up stays five epochs.
CHANGES=$small,epochs=50,warm_up=0.1,rate=1e-3 \
    "$(dirname "$0")/comparison-paper.sh" "$data" "$out/comparison" "$@"

# One fall of the rate, in place of four.
CHANGES=$small,epochs=60,annealing_epochs=60 ONLY_UNET=1 \
    "$(dirname "$0")/gpm-paper.sh" "$data" "$out/gpm" "$@"
