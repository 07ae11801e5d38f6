#!/bin/sh
# Makes the shipped models from nothing but their recipes, the published trunks and the training
# frames. `make weights` runs this. If it is stopped, run it again.
#
#     scripts/train-weights.sh FOLDER     which holds Kvasir-SEG/ and CVC-ClinicDB/
set -eu
data=$(realpath "$1")
cd "$(dirname "$0")/.."

polypd=build/polypd
work=build/weights

# start ARCHITECTURE TRUNK
start() {
    build/venv/bin/hf download "$2" model.safetensors --local-dir "$work/trunks/$2"
    $polypd import "$work/trunks/$2" --arch "$1" --out "$work/$1-start.safetensors"
}

# train RECIPE START OPTION...
train() {
    name=$1 from=$2
    shift 2
    $polypd train --recipe "weights/$name.recipe" --from "$work/$from.safetensors" \
        --precision bf16 --out "$work/$name.safetensors" "$@"
}

# The same, on the real frames and some rendered ones.
train_on_all() {
    train "$@" --data "$data/Kvasir-SEG" "$data/CVC-ClinicDB" $work/rendered-3000
}

# ship NAME STORAGE. Converting also measures what the lower precisions cost.
ship() {
    rm -f "$work/shipped.safetensors"
    $polypd convert "$work/$1.safetensors" --storage "$2" --out $work/shipped.safetensors \
        --data "$data/Kvasir-SEG" "$data/CVC-ClinicDB"
    mv $work/shipped.safetensors "weights/$1.safetensors"
}

$polypd render --count 6000 --out $work/rendered-6000
$polypd render --count 3000 --out $work/rendered-3000

start dinov2-dpt facebook/dinov2-small
train dinov2-dpt dinov2-dpt-start --data $work/rendered-6000
depth=$work/dinov2-dpt.safetensors

start polyp facebook/dinov2-small
train_on_all polyp-coarse polyp-start --depth-model $depth
train_on_all polyp-fine polyp-coarse --depth-model $depth
train_on_all polyp polyp-fine --depth-model $depth
ship polyp int8

start polyp-fast timm/mobilenetv4_conv_small.e2400_r224_in1k
train_on_all polyp-fast-coarse polyp-fast-start
train_on_all polyp-fast polyp-fast-coarse --depth-model $depth \
    --teacher $work/polyp-fine.safetensors
ship polyp-fast fp32
