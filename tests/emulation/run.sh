#!/bin/sh
# usage: run.sh aarch64|x86_64|avx512 TEST_PROGRAM
# Runs a test program so that what it would compile into its own process becomes an object, and runs
# on an emulated CPU that has only its architecture's baseline. QEMU lacks AVX-512, so those objects
# run on this processor.
set -eu
here=$(realpath "$(dirname "$0")")
architecture=$1
case $architecture in
aarch64) export EMULATED_CPU=generic emulator='qemu-aarch64 -cpu cortex-a53' ;;
x86_64) export EMULATED_CPU=x86-64 emulator='qemu-x86_64 -cpu qemu64,-pni,-cx16,-lahf-lm' ;;
avx512)
    grep -qw avx512bw /proc/cpuinfo || { echo "this processor has no AVX-512" >&2 && exit 1; }
    export EMULATED_CPU=x86-64-v4 emulator= architecture=x86_64
    ;;
esac

EMULATION_FOLDER=$(mktemp -d)
trap 'rm -r "$EMULATION_FOLDER"' EXIT
export EMULATION_FOLDER EMULATED_TARGET="$architecture-linux-gnu"
export EMULATION_COMMAND="cd '$EMULATION_FOLDER' &&
    $EMULATED_TARGET-ld -e start -o program runner.o net.o &&
    exec $emulator ./program 0<>image"

clang-22 --target="$EMULATED_TARGET" -O2 -ffreestanding -c -o "$EMULATION_FOLDER/runner.o" \
    "$here/runner.c"
"$2"
test -f "$EMULATION_FOLDER/program" # or the program has emulated nothing
