/* The runner and the object as plain memory, which the image follows. */
OUTPUT_FORMAT(binary)
SECTIONS {
    .all 0x100000 : {
        QUAD(start)
        QUAD(image)
        *(.text* .rodata* .lrodata* .data* .bss*)
        . = ALIGN(4096);
        image = .;
    }
    /DISCARD/ : { *(.eh_frame .note*) }
}
