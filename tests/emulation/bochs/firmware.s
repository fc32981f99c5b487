# Takes a bare PC from reset to 64-bit mode with AVX-512, starts the runner, and answers its system
# calls. Any exception ends Bochs with an error, since nothing handles it.

        .set ROM, 0xffff0000
        .set PROGRAM, 0x100000          # two addresses come first: see program.ld
        .set WORKSPACE, 0x20000000      # the stack grows down from here
        .set TOP_TABLE, 0x1000
        .set GIGABYTE_TABLE, 0x2000
        .set CODE_32, 8
        .set CODE_64, 16
        .set DATA, 24

        .code16
begin:  lgdtl %cs:segment_table - begin
        mov $1, %eax                    # protection
        mov %eax, %cr0
        ljmpl $CODE_32, $ROM + in_32_bits - begin

        .code32
in_32_bits:
        mov $DATA, %eax
        mov %eax, %ds

# Bochs loads a file into consecutive blocks of its own memory, but assigns blocks to addresses in
# the order of their first use.
        mov $PROGRAM, %esi
1:      mov (%esi), %eax
        add $0x10000, %esi
        cmp $WORKSPACE, %esi
        jb 1b

        movl $GIGABYTE_TABLE + 3, TOP_TABLE             # present and writable
        movl $0x83, GIGABYTE_TABLE                      # and one page each: the memory,
        movl $0xc0000083, GIGABYTE_TABLE + 3 * 8        # then this ROM
        mov $TOP_TABLE, %eax
        mov %eax, %cr3
        mov $0x40620, %eax              # PAE, SSE, its exceptions, and XSAVE
        mov %eax, %cr4
        xor %edx, %edx
        mov $0xc0000080, %ecx           # EFER: long mode and syscall
        mov $0x101, %eax
        wrmsr
        mov $0x80000033, %eax           # paging, protection and the FPU
        mov %eax, %cr0
        ljmp $CODE_64, $ROM + in_64_bits - begin

        .code64
in_64_bits:
        xor %ecx, %ecx                  # XCR0: all the state through AVX-512
        mov $0xe7, %eax
        xsetbv
        mov $0xc0000082, %ecx           # LSTAR: where syscall goes
        mov $ROM + system_call - begin, %eax
        wrmsr
        dec %ecx                        # STAR: with which segments
        mov $CODE_64, %edx
        wrmsr
        mov $WORKSPACE, %esp
        call *PROGRAM

# Mapping standard input gives the image, and any other mapping the workspace. Exit stops in the
# debugger, with the image in rax.
system_call:
        cmp $60, %eax
        mov PROGRAM + 8, %rax
        jne 1f
        xchg %bx, %bx
1:      test %r8, %r8
        jz 2f
        mov $WORKSPACE, %eax
2:      jmp *%rcx

segments:
        .quad 0, 0xcf9b000000ffff, 0xaf9b000000ffff, 0xcf93000000ffff
segment_table:
        .word segment_table - segments - 1
        .long ROM + segments - begin

        .org 0xfff0                     # where a processor starts
        .code16
        jmp begin
        .org 0x10000
