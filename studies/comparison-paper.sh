#!/bin/sh
# Repeats the comparison of five U-Nets. If it is stopped, run it again.
#
#     studies/comparison-paper.sh DATA OUT [OPTION...]
#
# DATA holds the standard split of Kvasir-SEG, as train/Kvasir-SEG and test/Kvasir-SEG. Options go to
# `polypd compare`. CHANGES, such as "width=0.25,rate=1e-3", is laid over every arm's recipe.
# shellcheck disable=SC2046,SC2086 # a word for each arm
. "$(dirname "$0")/common.sh"

compare comparison-paper --seeds "${SEEDS:-42,123,456}" \
    --arch $(arm unet-bilinear) $(arm unetpp) $(arm unetpp-ds) $(arm attention-unet) $(arm resunet) \
    --data "$data/train/Kvasir-SEG" --test "$data/test/Kvasir-SEG" "$@"
