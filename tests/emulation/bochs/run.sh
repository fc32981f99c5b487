#!/bin/sh
# Links runner.o and net.o of the current folder, and runs them on its image under Bochs. That has
# AVX-512, which QEMU lacks, but emulates only whole machines.
set -eu
here=$(dirname "$0")
if [ ! -f firmware ]; then
    x86_64-linux-gnu-as "$here/firmware.s" -o firmware.o
    x86_64-linux-gnu-objcopy -O binary firmware.o firmware
fi
x86_64-linux-gnu-ld -T "$here/program.ld" -o program runner.o net.o
cat program image >memory
printf 'continue\nwritemem "result" rax %d\nquit\n' "$(wc -c <image)" >commands
TERM=dumb bochs -q -f "$here/machine.bxrc" -rc commands </dev/null >log 2>&1 || true
grep -q 'Magic breakpoint' log || { tail -n 40 log >&2; exit 1; }
mv result image
