/* common/store/library.c: the Redis Functions in lua/, as the Makefile joined them. */
#include "common/store/private.h"

__asm__(".pushsection .rodata\n"
        ".global store_library\n"
        ".hidden store_library\n"
        "store_library:\n"
        ".incbin \"" BUILD_DIR "/library.lua\"\n"
        ".byte 0\n"
        ".popsection");

int64_t store_library_version(void)
{
    static const char declaration[] = "local LIBRARY_VERSION = ";
    return strtol(strstr(store_library, declaration) + strlen(declaration), NULL, 10);
}
