/* Any text as a part of a C or C++ header. */
#ifndef TG_API_OBJECT_C_NAMES_H
#define TG_API_OBJECT_C_NAMES_H

#include "ir/module.h"

/* Letters, digits and single underscores, beginning with a letter. `lead` goes in front of a name
 * that would begin with a digit, and stands for one with no letters or digits at all. */
const char *tg_c_word(tg_arena *arena, const char *name, const char *lead);

/* A distinct identifier for each name, and no keyword or standard macro. A name that already is
 * such an identifier stays, unless an earlier one is the same. */
const char **tg_c_identifiers(tg_arena *arena, tg_names names);

/* Printable ASCII that neither opens nor closes a comment. Other bytes become \xNN. */
const char *tg_c_comment(tg_arena *arena, const char *text);

#endif
