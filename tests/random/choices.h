/* The choices from which a random graph is made. Any list of them gives a valid graph, and smaller
 * numbers give a simpler one, so a failure shrinks by editing its choices. Each step of the graph
 * has a list of its own, which edits to the others leave in place. */
#ifndef TG_TESTS_RANDOM_CHOICES_H
#define TG_TESTS_RANDOM_CHOICES_H

#include <stdint.h>

enum { MOST_LISTS = 10, LIST_LENGTH = 256 };

/* The first two lists set a graph up and finish it. Each further one is a step. */
enum { OPENING_LIST, CLOSING_LIST, FIRST_STEP_LIST };

typedef struct {
    uint32_t at[LIST_LENGTH];
    int count; /* of those that have been read */
} choice_list;

typedef struct {
    choice_list at[MOST_LISTS];
    int count;
    bool is_large; /* whatever the lists say */
} choices;

/* Every negative seed gives a large graph. */
void draw_choices(choices *all, int64_t seed);

/* Reads the next choice, and leaves in the list just what mattered of it. Both ends are included.
 */
int64_t next_choice(choice_list *list, int64_t least, int64_t most);

#endif
