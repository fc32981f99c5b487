#!/usr/bin/env bash
# usage: run.sh PROGRAMS CORPORA TARGET SECONDS [LIBFUZZER_FLAG]...
# Runs a target from the folder PROGRAMS. Its corpus and its findings stay under CORPORA.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..") programs=$(realpath "$1") corpora=$2 target=$3 seconds=$4
readonly onnx_cases=${ONNX_TEST_DATA:-/usr/share/libonnx-testdata/data}

# A tensor that is too large for a quick run is then refused as if memory had run out.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=64:malloc_context_size=8
export UBSAN_OPTIONS=print_stacktrace=1

mkdir -p "$corpora"/{npy,onnx,safetensors,text,findings}
cd "$corpora"
if [[ ! -f seeded ]]; then
    "$programs/fuzz_seed" "$onnx_cases"/{node,simple,pytorch-converted,pytorch-operator}/*
    find "$root/examples" "$root/tests" -name '*.tg' -exec cp {} text \;
    # The modules that the tests spell out, as runs of C strings.
    cat "$root"/tests/*/*.c | perl -0777 -ne 'for (/(?:"(?:[^"\\\n]|\\.)*"\s*)+/g) {
        $_ = join "", /"((?:[^"\\]|\\.)*)"/g; s/\\n/\n/g; s/\\(.)/$1/g;
        s/ (%\w+(:\s*\S+)? =|input|output )/\n$1/g;
        open SEED, ">", "text/tested_" . $count++ and print SEED if /%.* = /s }'
    # A declared type would refuse most changes, so only leaves keep theirs.
    sed -i -E '/= (constant|iota)\(/! s/^( *%[^ ]+): [^=]+ =/\1 =/' text/*
    touch seeded
fi

# The dictionary is every word that the parser's sources spell out, in quotes or as the name
# in a row of a table.
case $target in
text) parser=(src/ir/{ops.def,attrs.h,attrs.c,fields.c,type.c,parse.c,parse_values.c}) ;;
onnx) parser=(src/formats/onnx) ;;
*) parser=("src/formats/$target.c") ;;
esac
(cd "$root" && grep -rhoP '"\K[A-Za-z_]\w*(?=")|^TG_\w+\(\w+, +\K\w+' "${parser[@]}") |
    sort -u | sed 's/.*/"&"/' >"$target.dict"

exec "$programs/fuzz_$target" "$target" -dict="$target.dict" -max_total_time="$seconds" \
    -max_len=8192 -timeout=30 -malloc_limit_mb=1000000000 -artifact_prefix="findings/$target-" \
    -print_funcs=0 -print_final_stats=1 "${@:5}"
