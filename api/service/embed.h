/* Files that the assembler copies in, so that the program needs nothing beside it. */
#pragma once

/* Defines `const char symbol[]` as a file's text and a NUL. The build must list the file among the
 * object's dependencies. */
#define EMBED_TEXT(symbol, path)                                                                   \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection");      \
    extern const char(symbol)[] __attribute__((visibility("hidden")))
