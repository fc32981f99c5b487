#include "api/journal.h"

static void release_writes(void *data)
{
    const tg_journal *journal = data;
    if (journal->graph->journal == journal)
        tg_journal_close(journal);
    TG_EACH (write, journal->writes) {
        if (write->holds_before)
            tg_value_release(&journal->graph->values, write->before);
        tg_handle_drop(write->tensor);
    }
}

tg_journal *tg_journal_open(tg_graph *g, tg_arena *arena)
{
    tg_journal *journal = TG_NEW(arena, tg_journal, 1);
    *journal = (tg_journal){g, arena, g->journal, g->writes++};
    tg_arena_defer(arena, release_writes, journal);
    return g->journal = journal;
}

void tg_journal_close(const tg_journal *journal)
{
    journal->graph->journal = journal->outer;
}

void tg_journal_add(tg_journal *journal, tg_tensor *x)
{
    TG_PUSH(journal->arena, journal->writes, (tg_write){x, x->value, true});
    tg_value_retain(x->value);
    x->references++;
}

void tg_journal_lend(const tg_journal *journal)
{
    TG_EACH (write, journal->writes) {
        if (write->before->kind == TG_VALUE_DATA && write->before->references > 1) {
            tg_value_release(&journal->graph->values, write->before);
            write->holds_before = false;
        }
    }
}

void tg_journal_undo(const tg_write *write)
{
    tg_handle_bind(write->tensor, tg_value_retain(write->before));
    write->tensor->changed_at = ++write->tensor->graph->writes;
}

void tg_journal_undo_all(const tg_journal *journal)
{
    /* First, since one tensor's new value may be all that holds another's old one. */
    TG_EACH (write, journal->writes) {
        if (!write->holds_before)
            tg_value_retain(write->before);
        write->holds_before = true;
    }
    TG_EACH (write, journal->writes)
        tg_journal_undo(write);
}
