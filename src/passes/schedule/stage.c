#include "passes/schedule/stage.h"

#include "support/numbers.h"

#include <string.h>

static bool read_weights(const tg_ir *ir, const tg_formula *formula, tg_dim value,
                         tg_linear_index *index)
{
    tg_expr expr = tg_expr_of(ir, value);
    index->constant += expr.constant;
    int matched = 0;
    TG_EACH (monomial, expr)
        for (int axis = 0; axis < formula->axes.count && monomial->degree == 1; axis++)
            if (monomial->factors[0]->alone == formula->axes.at[axis].variable) {
                index->weights[axis] = monomial->coefficient;
                matched++;
            }
    return matched == expr.count;
}

static tg_linear_index linear_index(tg_ir *ir, const tg_formula *formula, tg_dim value)
{
    tg_linear_index index = {1, 0, TG_NEW(&ir->arena, int64_t, formula->axes.count)};

    /* x / d + y = (x + d * y) / d */
    tg_expr expr = tg_expr_of(ir, value);
    TG_EACH (monomial, expr) {
        const tg_atom *atom = monomial->factors[0];
        if (atom->kind != TG_ATOM_QUOTIENT || !tg_is_number(atom->right) || monomial->degree != 1 ||
            monomial->coefficient != 1)
            continue;
        index.divisor = atom->right;
        value = tg_expr_mul_add(ir, tg_expr_sub(ir, value, atom->alone), atom->right, atom->left);
        break;
    }
    if (!read_weights(ir, formula, value, &index))
        index.divisor = 0;
    return index;
}

static tg_axis_set repeated_axes(const tg_stage *stage, const tg_read *read)
{
    tg_axis_set axes = 0;
    const tg_ints *index = read->load->index;
    TG_EACH (earlier, stage->reads)
        for (int axis = 0; earlier->load->source == read->load->source && axis < index->count;
             axis++)
            if (earlier->load->index->at[axis] == index->at[axis] &&
                earlier->index[axis].divisor == read->index[axis].divisor)
                axes |= 1U << axis;
    return axes;
}

const tg_stage *tg_stage_of(tg_ir *ir, const tg_target *target, const tg_node *buffer)
{
    tg_stage *stage = TG_NEW(&ir->arena, tg_stage, 1);
    stage->formula = tg_formula_of(ir, buffer);
    stage->nest = tg_choose_nest(ir, target, &stage->formula);
    TG_EACH (term, stage->formula.terms) {
        if ((*term)->kind != TG_TERM_LOAD)
            continue;
        const tg_ints *index = (*term)->index;
        tg_read read = {*term, TG_NEW(&ir->arena, tg_linear_index, index->count)};
        for (int axis = 0; axis < index->count; axis++)
            read.index[axis] = linear_index(ir, &stage->formula, index->at[axis]);
        /* A box that cut this axis might cut through a group. */
        if (tg_loads_groups(&stage->formula, *term))
            read.index[index->count - 1].divisor = 0;
        read.repeated = repeated_axes(stage, &read);
        TG_PUSH(&ir->arena, stage->reads, read);
    }
    return stage;
}

const tg_stage *tg_last_stage_of(tg_ir *ir, const tg_target *target, const tg_node *buffer)
{
    const tg_node *value = buffer->in[0];
    if (value->op == TG_OP_RESHAPE && tg_node_rank(value->in[0]) > tg_node_rank(value) &&
        !tg_is_in_memory(value->in[0]))
        buffer = tg_ir_with_inputs(ir, buffer, value->in);
    return tg_stage_of(ir, target, buffer);
}

static const tg_interval WHOLE = {};

static tg_interval interval_of_index(const tg_formula *formula, const tg_box *box,
                                     const tg_linear_index *index)
{
    if (!index->divisor)
        return WHOLE;
    tg_interval sum = {.width = 1, .offset = index->constant};
    for (int axis = 0; axis < formula->axes.count; axis++) {
        int64_t weight = index->weights[axis];
        if (!weight)
            continue;
        const tg_interval *part = axis < formula->rank ? &box->at[axis] : &WHOLE;
        tg_dim width = part->width ? part->width : formula->axes.at[axis].extent;
        if (width < 1)
            return WHOLE;
        int64_t reach = weight * (width - 1);
        sum.offset += weight * part->offset + tg_lesser(reach, 0);
        sum.width += tg_greater(reach, -reach);
        for (int i = 0; i < TG_MAX_RANK; i++)
            sum.slopes[i] += weight * part->slopes[i];
    }
    for (int i = 0; i < TG_MAX_RANK && index->divisor > 1; i++) {
        if (sum.slopes[i] % index->divisor)
            return WHOLE;
        sum.slopes[i] /= index->divisor;
    }
    int64_t last = tg_floor_div(sum.offset + sum.width - 1, index->divisor);
    sum.offset = tg_floor_div(sum.offset, index->divisor);
    sum.width = last - sum.offset + 1;
    return sum;
}

static tg_interval interval_of_read(const tg_stage *stage, const tg_box *box, const tg_read *read,
                                    int axis)
{
    tg_dim length = tg_node_length(read->load->source, axis);
    tg_interval part = interval_of_index(&stage->formula, box, &read->index[axis]);
    return tg_is_number(length) && part.width >= length ? WHOLE : part;
}

void tg_box_of_read(const tg_stage *stage, const tg_box *box, const tg_read *read, tg_box *touched)
{
    for (int axis = 0; axis < read->load->index->count; axis++)
        touched->at[axis] = interval_of_read(stage, box, read, axis);
}

static tg_interval hull(const tg_interval *a, const tg_interval *b)
{
    if (!a->width || !b->width || memcmp(a->slopes, b->slopes, sizeof a->slopes) != 0)
        return WHOLE;
    tg_interval both = *a;
    both.offset = tg_lesser(a->offset, b->offset);
    both.width = tg_greater(a->offset + a->width, b->offset + b->width) - both.offset;
    return both;
}

int tg_run_start(const tg_loop *loop, const tg_box *box)
{
    int start = loop->axes.count - 1;
    while (start > 0 && !box->at[loop->axes.at[start]].width)
        start--;
    return start;
}

int tg_find_stage(tg_stages stages, const tg_node *buffer)
{
    for (int i = 0; i < stages.count; i++)
        if (stages.at[i]->formula.buffer == buffer)
            return i;
    return -1;
}

bool tg_stage_reads(const tg_stage *reader, const tg_stage *source)
{
    TG_EACH (read, reader->reads)
        if (read->load->source == source->formula.buffer)
            return true;
    return false;
}

int tg_last_reader(tg_stages stages, int stage)
{
    int reader = 0;
    while (reader < stage && !tg_stage_reads(stages.at[reader], stages.at[stage]))
        reader++;
    return reader;
}

void tg_infer_boxes(tg_stages stages, const tg_ints *blocks, tg_box *boxes)
{
    for (int axis = 0; axis < blocks->count; axis++) {
        boxes[0].at[axis] = (tg_interval){.width = blocks->at[axis]};
        boxes[0].at[axis].slopes[axis] = blocks->at[axis];
    }
    for (int i = 1; i < stages.count; i++) {
        const tg_formula *produced = &stages.at[i]->formula;
        bool first = true;
        for (int axis = 0; axis < produced->rank; axis++)
            boxes[i].at[axis] = WHOLE;
        for (int reader = 0; reader < i; reader++)
            TG_EACH (read, stages.at[reader]->reads) {
                if (read->load->source != produced->buffer)
                    continue;
                for (int axis = 0; axis < read->load->index->count; axis++) {
                    if (read->repeated >> axis & 1)
                        continue;
                    tg_interval part =
                        interval_of_read(stages.at[reader], &boxes[reader], read, axis);
                    boxes[i].at[axis] = first ? part : hull(&boxes[i].at[axis], &part);
                }
                first = false;
            }
    }
}
