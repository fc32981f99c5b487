/* Refuses the library one request for memory, a mapping or a thread. The linker sends those calls
 * here, by the --wrap options in meson.build, so the requests of LLVM are not among them. */
#ifndef TG_TESTS_HOST_SCARCITY_H
#define TG_TESTS_HOST_SCARCITY_H

/* Counts requests from 0, and refuses that one. Any item of an arena may be the one that needs
 * another chunk, so every `arena_stride`-th item counts as a request too. */
void refuse_request(long number, long arena_stride);

/* Grants all requests again. Gives the name of the call that was refused, or NULL. */
const char *end_scarcity(void);

#endif
