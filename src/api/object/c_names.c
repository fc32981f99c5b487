#include "api/object/c_names.h"

#include "support/text.h"

#include <string.h>

/* Not those of ctype.h, which follow the locale. */
static const char digits[] = "0123456789";
static const char lower_case[] = "abcdefghijklmnopqrstuvwxyz";
static const char upper_case[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/* The keywords of C and C++, then the lower-case macros of compilers and standard headers. */
static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " contract_assert decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
    " using virtual void volatile while xor xor_eq"
    " complex errno imaginary linux math_errhandling noreturn stderr stdin stdout unix"
    " EOF I INFINITY NAN NULL ";

/* These end the types and macros of stddef.h, stdint.h and the object's own header. */
static const char *const reserved_endings[] = {"_t",     "_MIN", "_MAX",    "_WIDTH",
                                               "_BYTES", "_H",   "_DEFINED"};

const char *tg_c_word(tg_arena *arena, const char *name, const char *lead)
{
    tg_text word = {arena};
    bool after_gap = false;
    for (const char *at = name; *at; at++) {
        bool kept = strchr(lower_case, *at) || strchr(upper_case, *at) || strchr(digits, *at);
        if (kept && !word.length && strchr(digits, *at))
            tg_text_add(&word, "%s_%c", lead, *at);
        else if (kept)
            tg_text_add(&word, "%s%c", after_gap && word.length ? "_" : "", *at);
        after_gap = !kept;
    }
    return word.length ? word.bytes : lead;
}

static bool is_reserved(tg_arena *arena, const char *word)
{
    const char *last_part = strrchr(word, '_');
    for (int i = 0; last_part && i < TG_COUNT_OF(reserved_endings); i++)
        if (!strcmp(last_part, reserved_endings[i]))
            return true;
    return strstr(reserved_words, tg_format(arena, " %s ", word));
}

/* `taken` maps each identifier to the last number that was tried after it. */
static bool claim(tg_arena *arena, tg_map *taken, const char *identifier)
{
    if (tg_map_find(taken, identifier, strlen(identifier)))
        return false;
    int *last_number = TG_NEW(arena, int, 1);
    *last_number = 1;
    tg_map_set(arena, taken, identifier, strlen(identifier), last_number);
    return true;
}

static const char *claim_variant(tg_arena *arena, tg_map *taken, const char *word)
{
    const char *first = is_reserved(arena, word) ? tg_format(arena, "%s_", word) : word;
    const char *identifier = first;
    while (!claim(arena, taken, identifier)) {
        int *last_number = tg_map_find(taken, first, strlen(first));
        identifier = tg_format(arena, "%s_%d", word, ++*last_number);
    }
    return identifier;
}

const char **tg_c_identifiers(tg_arena *arena, tg_names names)
{
    const char **identifiers = TG_NEW(arena, const char *, names.count);
    const char **words = TG_NEW(arena, const char *, names.count);
    tg_map taken = {};
    for (int i = 0; i < names.count; i++) {
        words[i] = tg_c_word(arena, names.at[i], "t");
        if (!strcmp(words[i], names.at[i]) && !is_reserved(arena, words[i]) &&
            claim(arena, &taken, words[i]))
            identifiers[i] = words[i];
    }
    for (int i = 0; i < names.count; i++)
        if (!identifiers[i])
            identifiers[i] = claim_variant(arena, &taken, words[i]);
    return identifiers;
}

const char *tg_c_comment(tg_arena *arena, const char *text)
{
    tg_text safe = {arena};
    char before = ' ';
    for (const char *at = text; *at; before = *at++) {
        bool delimits = *at == '/' && (before == '*' || at[1] == '*');
        bool may_be_trigraph = *at == '?' && before == '?';
        if (*at < ' ' || *at > '~' || *at == '\\' || delimits || may_be_trigraph)
            tg_text_add(&safe, "\\x%02x", (unsigned char)*at);
        else
            tg_text_add(&safe, "%c", *at);
    }
    return tg_text_string(&safe);
}
