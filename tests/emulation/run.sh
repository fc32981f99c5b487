#!/bin/sh
# usage: run.sh aarch64|x86_64|avx512 TEST_PROGRAM
# Runs a test program so that what it would compile into its own process becomes an object, and runs
# on an emulated CPU that has nothing more: an architecture's baseline under QEMU, or AVX-512 under
# Bochs.
set -eu
here=$(realpath "$(dirname "$0")")
architecture=$1
case $architecture in
aarch64) export EMULATED_CPU=generic model=cortex-a53 ;;
x86_64) export EMULATED_CPU=x86-64 model=qemu64,-pni,-cx16,-lahf-lm ;;
avx512) export EMULATED_CPU=x86-64-v4 model= architecture=x86_64 ;;
esac

EMULATION_FOLDER=$(mktemp -d)
trap 'rm -r "$EMULATION_FOLDER"' EXIT
export EMULATION_FOLDER EMULATED_TARGET="$architecture-linux-gnu"
export EMULATION_COMMAND="cd '$EMULATION_FOLDER' &&
    $EMULATED_TARGET-ld -e start -o program runner.o net.o &&
    exec qemu-$architecture -cpu $model program 0<>image"
[ "$1" != avx512 ] || EMULATION_COMMAND="cd '$EMULATION_FOLDER' && '$here/bochs/run.sh'"

clang-19 --target="$EMULATED_TARGET" -O2 -ffreestanding -c -o "$EMULATION_FOLDER/runner.o" \
    "$here/runner.c"
"$2"
test -f "$EMULATION_FOLDER/program" # or the program has emulated nothing
