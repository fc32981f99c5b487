#!/bin/sh
# usage: train_fashion.sh TRAIN_FASHION MPIRUN
# A short training learns, and two ranks follow the loss curve of one.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# Two ranks round their sums differently. At the usual rate, training would amplify one ulp to 0.007.
"$1" --steps 60 --rate 3e-4 --losses >"$folder/one"
"$2" --allow-run-as-root --oversubscribe --mca btl self,vader -n 2 \
    "$1" --steps 60 --rate 3e-4 --losses >"$folder/two"

paste "$folder/one" "$folder/two" | awk '
    $1 == "step" { steps++; gap = $4 > $8 ? $4 - $8 : $8 - $4; if (gap > worst) worst = gap }
    $1 == "test" { one = $3; two = $6 }
    END {
        print steps " steps, losses at most " worst " apart, accuracies " one " and " two
        exit !(steps == 60 && worst < 0.001 && one > 0.7 && two > 0.7)
    }'
