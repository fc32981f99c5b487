/* examples/embed, on a made-up vocabulary and a model that gives each token an axis of its own. */
#include "folder.h"
#include "formats/models.h"
#include "wordpiece.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EMBED BUILD_FOLDER "/examples/embed"

enum { PAD, UNK, CLS, SEP, A, MORE_A, CAT, CATS, MORE_S, CAFE, BANG, DASH, SUN, TOKEN_COUNT };

static const char vocabulary_text[] =
    "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##a\ncat\ncats\n##s\ncafe\n!\n—\n日\n";

static void check_tokens(const char *text, numbers expected)
{
    const char *cause;
    vocabulary *known = read_vocabulary("vocab.txt", &cause);
    ck_assert_msg(known, "%s", cause);
    tokens found;
    ck_assert(tokenize(known, text, strlen(text), &found));
    ck_assert_int_eq(found.count, expected.count);
    for (int i = 0; i < found.count; i++)
        ck_assert_int_eq(found.at[i], (int64_t)expected.at[i]);
    free_vocabulary(known);
}

START_TEST(text_becomes_the_same_tokens_however_the_vocabulary_was_saved)
{
    static const char *const savings[] = {"cat plain", "sed 's/$/\\r/' plain", "head -c -1 plain",
                                          "printf '\\357\\273\\277'; cat plain"};
    char command[64];
    snprintf(command, sizeof command, "(%s) >vocab.txt", savings[_i]);
    write_text("plain", vocabulary_text);
    shell(command);

    check_tokens("", NUMBERS(CLS, SEP));
    check_tokens(" \t\r\n", NUMBERS(CLS, SEP));
    check_tokens("A CATS catss cata", NUMBERS(CLS, A, CATS, CATS, MORE_S, CAT, MORE_A, SEP));
    check_tokens("CAFÉ\u00A0cafe\u0301 c\u00ADat", NUMBERS(CLS, CAFE, CAFE, CAT, SEP));
    check_tokens("cat!a—a$a日a", NUMBERS(CLS, CAT, BANG, A, DASH, A, UNK, A, SUN, A, SEP));
    check_tokens("catsx s", NUMBERS(CLS, UNK, UNK, SEP));
    check_tokens("a[PAD]a", NUMBERS(CLS, A, PAD, A, SEP));
}
END_TEST

START_TEST(a_long_word_is_unknown_and_a_long_text_is_cut)
{
    write_text("vocab.txt", vocabulary_text);
    char text[1000] = {};
    memset(text, 'a', 101);
    check_tokens(text, NUMBERS(CLS, UNK, SEP));

    /* Words of 100 letters, the third of which is cut in the middle. */
    memset(text, 'a', sizeof text - 1);
    for (size_t i = 100; i < sizeof text; i += 101)
        text[i] = ' ';
    double expected[MOST_TOKENS] = {CLS, [MOST_TOKENS - 1] = SEP};
    for (int i = 1; i < MOST_TOKENS - 1; i++)
        expected[i] = i % 100 == 1 ? A : MORE_A;
    check_tokens(text, (numbers){expected, MOST_TOKENS});
}
END_TEST

/* A mask of 0 or a type of 1 would change the result. */
static void save_files(void)
{
    write_text("vocab.txt", vocabulary_text);
    new_model(17);
    add_input("input_ids", ONNX_TYPE(INT64), "batch sequence");
    add_input("attention_mask", ONNX_TYPE(INT64), "batch sequence");
    add_input("token_type_ids", ONNX_TYPE(INT64), "batch sequence");
    add_floats("square", "13 13", "");
    add_node("EyeLike", "square", "table");
    add_node("Mul", "input_ids attention_mask", "masked");
    add_node("Add", "masked token_type_ids", "rows");
    add_node("Gather", "table rows", "hidden");
    add_output("hidden");
    save_model("model.onnx");
}

START_TEST(each_line_gives_the_unit_mean_of_its_tokens)
{
    static const double counts[][TOKEN_COUNT] = {
        {[CLS] = 1, [A] = 1, [CAT] = 2, [SEP] = 1},
        {[CLS] = 1, [SEP] = 1},
        {[CLS] = 1, [BANG] = MOST_TOKENS - 2, [SEP] = 1},
    };
    save_files();
    shell("printf 'Cat a cat\\r\\n\\n%0999d' 0 | tr 0 ! | " EMBED " model.onnx vocab.txt >vectors");
    shell("test $(wc -l <vectors) = 3");

    FILE *file = fopen("vectors", "r");
    ck_assert_ptr_nonnull(file);
    for (int line = 0; line < 3; line++) {
        double length = 0;
        for (int i = 0; i < TOKEN_COUNT; i++)
            length = hypot(length, counts[line][i]);
        for (int i = 0; i < TOKEN_COUNT; i++) {
            char word[32], *end;
            ck_assert_int_eq(fscanf(file, "%31s", word), 1);
            double found = strtod(word, &end);
            ck_assert_str_eq(end, "");
            ck_assert_double_eq_tol(found, counts[line][i] / length, 1e-6);
        }
    }
    fclose(file);
}
END_TEST

static const char *const refusals[][2] = {
    {"model.onnx missing", "missing: No such file"},
    {"model.onnx model.onnx", "lacks a line for"},
    {"missing vocab.txt", "No such file"},
    {"model.onnx vocab.txt", "line 2 is not UTF-8"},
};

START_TEST(bad_input_is_named)
{
    save_files();
    write_text("text", "cat\ncaf\xE9\n");
    char command[1024];
    snprintf(command, sizeof command,
             EMBED " %s <text >vectors 2>error; test $? = 1 && grep -q '%s' error", refusals[_i][0],
             refusals[_i][1]);
    shell(command);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, text_becomes_the_same_tokens_however_the_vocabulary_was_saved, 0, 4);
    tcase_add_test(tests, a_long_word_is_unknown_and_a_long_text_is_cut);
    tcase_add_test(tests, each_line_gives_the_unit_mean_of_its_tokens);
    tcase_add_loop_test(tests, bad_input_is_named, 0, sizeof refusals / sizeof *refusals);
}
