#!/bin/sh
# Makes weights/polyp-fast.safetensors from nothing but its recipe, the published trunk and the
# training frames. `make weights` runs this. If it is stopped, run it again.
#
#     scripts/train-polyp-fast.sh FOLDER     which holds Kvasir-SEG/ and CVC-ClinicDB/
set -eu
data=$(realpath "$1")
cd "$(dirname "$0")/.."

polypd=build/polypd
work=build/polyp-fast

build/venv/bin/hf download timm/mobilenetv4_conv_small.e2400_r224_in1k model.safetensors \
    --local-dir $work/trunk
$polypd import $work/trunk --arch polyp-fast --out $work/start.safetensors
$polypd render --count 3000 --out $work/rendered
$polypd train --from $work/start.safetensors --recipe weights/polyp-fast.recipe --precision bf16 \
    --data "$data/Kvasir-SEG" "$data/CVC-ClinicDB" $work/rendered --out $work/trained.safetensors
cp $work/trained.safetensors weights/polyp-fast.safetensors
