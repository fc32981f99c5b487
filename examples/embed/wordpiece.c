#include "wordpiece.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { LONGEST_WORD = 100, LONGEST_CHARACTER = 4, LONGEST_DECOMPOSITION = 4, NO_TOKEN = -1 };

struct vocabulary {
    void *tree; /* of entries, for tsearch */
    int64_t unknown, first, last;
};

typedef struct {
    const char *text;
    int64_t token;
} entry;

static int by_text(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->text, ((const entry *)b)->text);
}

static int64_t token_of(const vocabulary *known, const char *text)
{
    entry *const *found = tfind(&(entry){text}, &known->tree, by_text);
    return found ? (*found)->token : NO_TOKEN;
}

static bool add_entry(vocabulary *known, const char *text, int64_t token)
{
    size_t size = strlen(text) + 1;
    entry *added = malloc(sizeof *added + size);
    if (!added)
        return false;
    *added = (entry){memcpy(added + 1, text, size), token};
    entry **kept = tsearch(added, &known->tree, by_text);
    if (kept)
        (*kept)->token = token;
    if (!kept || *kept != added)
        free(added);
    return kept;
}

static bool add_entries(vocabulary *known, FILE *file)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const size_t mark_size = strlen(byte_order_mark);
    char *line = NULL;
    size_t capacity = 0;
    bool has_room = true;
    for (int64_t token = 0; has_room && getline(&line, &capacity, file) >= 0; token++) {
        line[strcspn(line, "\r\n")] = '\0';
        bool is_marked = token == 0 && !strncmp(line, byte_order_mark, mark_size);
        has_room = add_entry(known, is_marked ? line + mark_size : line, token);
    }
    free(line);
    return has_room && feof(file);
}

vocabulary *read_vocabulary(const char *path, const char **cause)
{
    FILE *file = fopen(path, "r");
    vocabulary *known = file ? calloc(1, sizeof *known) : NULL;
    bool is_read = known && add_entries(known, file);
    *cause = is_read ? "it lacks a line for [UNK], [CLS] or [SEP]" : strerror(errno);
    if (file)
        fclose(file);
    if (is_read) {
        known->unknown = token_of(known, "[UNK]");
        known->first = token_of(known, "[CLS]");
        known->last = token_of(known, "[SEP]");
        if (known->unknown != NO_TOKEN && known->first != NO_TOKEN && known->last != NO_TOKEN)
            return known;
    }
    free_vocabulary(known);
    return NULL;
}

void free_vocabulary(vocabulary *known)
{
    if (known)
        tdestroy(known->tree, free);
    free(known);
}

typedef struct {
    const vocabulary *known;
    tokens *result;
    utf8proc_int32_t word[LONGEST_WORD];
    int length; /* LONGEST_WORD + 1 for any word that is too long */
} tokenizer;

/* The last place is for [SEP]. */
static void add_token(tokenizer *t, int64_t token)
{
    if (t->result->count < MOST_TOKENS - 1)
        t->result->at[t->result->count++] = token;
}

/* The token for the longest piece of the word from `*start` on, which moves past it. Pieces other
 * than the first are listed with "##" in front. */
static int64_t take_piece(const tokenizer *t, int *start)
{
    char text[sizeof "##" + LONGEST_WORD * LONGEST_CHARACTER] = "##";
    utf8proc_ssize_t sizes[LONGEST_WORD + 1];
    sizes[*start] = *start ? 2 : 0;
    for (int i = *start; i < t->length; i++)
        sizes[i + 1] = sizes[i] + utf8proc_encode_char(t->word[i], (uint8_t *)text + sizes[i]);
    for (int end = t->length; end > *start; end--) {
        text[sizes[end]] = '\0';
        int64_t token = token_of(t->known, text);
        if (token != NO_TOKEN) {
            *start = end;
            return token;
        }
    }
    return NO_TOKEN;
}

/* A word that pieces cannot spell to its end is unknown as a whole. */
static void end_word(tokenizer *t)
{
    int before = t->result->count;
    for (int start = 0; start < t->length;) {
        int64_t token = t->length > LONGEST_WORD ? NO_TOKEN : take_piece(t, &start);
        if (token == NO_TOKEN) {
            t->result->count = before;
            add_token(t, t->known->unknown);
            break;
        }
        add_token(t, token);
    }
    t->length = 0;
}

static bool is_space(utf8proc_int32_t c)
{
    utf8proc_category_t category = utf8proc_category(c);
    return c == '\t' || c == '\n' || c == '\r' ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

/* Accents, controls, formats, private characters and the replacement character. */
static bool is_dropped(utf8proc_int32_t c)
{
    utf8proc_category_t category = utf8proc_category(c);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_CC ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO || c == 0xFFFD;
}

/* Punctuation, in which BERT counts all of ASCII's symbols, and the blocks of Chinese characters
 * that it knows. */
static bool is_a_word_alone(utf8proc_int32_t c)
{
    static const utf8proc_int32_t blocks[][2] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        if (c >= blocks[i][0] && c <= blocks[i][1])
            return true;
    utf8proc_category_t category = utf8proc_category(c);
    return (c < 0x80 && ispunct(c)) ||
           (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO);
}

static void add_character(tokenizer *t, utf8proc_int32_t c)
{
    if (is_space(c)) {
        end_word(t);
    } else if (is_a_word_alone(c)) {
        end_word(t);
        t->word[t->length++] = c;
        end_word(t);
    } else if (!is_dropped(c) && t->length <= LONGEST_WORD) {
        if (t->length < LONGEST_WORD)
            t->word[t->length] = utf8proc_tolower(c);
        t->length++;
    }
}

/* These take what they can from the start of the text, and give its size, or 0. */

static size_t take_special_token(tokenizer *t, const char *text, size_t size)
{
    static const char *const names[] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t taken = strlen(names[i]);
        if (taken > size || memcmp(text, names[i], taken) != 0)
            continue;
        int64_t token = token_of(t->known, names[i]);
        end_word(t);
        add_token(t, token == NO_TOKEN ? t->known->unknown : token);
        return taken;
    }
    return 0;
}

static size_t take_character(tokenizer *t, const char *text, size_t size)
{
    utf8proc_int32_t c, parts[LONGEST_DECOMPOSITION];
    utf8proc_ssize_t taken = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size, &c);
    if (taken < 0)
        return 0;
    utf8proc_ssize_t count =
        utf8proc_decompose_char(c, parts, LONGEST_DECOMPOSITION, UTF8PROC_DECOMPOSE, NULL);
    for (int i = 0; i < count; i++)
        add_character(t, parts[i]);
    return (size_t)taken;
}

bool tokenize(const vocabulary *known, const char *text, size_t size, tokens *result)
{
    tokenizer t = {known, result};
    *result = (tokens){{known->first}, 1};
    for (size_t done = 0, taken; done < size; done += taken) {
        taken = take_special_token(&t, text + done, size - done);
        if (!taken)
            taken = take_character(&t, text + done, size - done);
        if (!taken)
            return false;
    }
    end_word(&t);
    result->at[result->count++] = known->last;
    return true;
}
