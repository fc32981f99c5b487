/* The whole of the tgraph API. graph.h states the rules that all its calls share. */
#ifndef TGRAPH_TGRAPH_H
#define TGRAPH_TGRAPH_H

#include "tgraph/aot.h"
#include "tgraph/base.h"
#include "tgraph/control.h"
#include "tgraph/cumulative.h"
#include "tgraph/dim.h"
#include "tgraph/dlpack.h"
#include "tgraph/dump.h"
#include "tgraph/elementwise.h"
#include "tgraph/foreign.h"
#include "tgraph/formats.h"
#include "tgraph/gradients.h"
#include "tgraph/graph.h"
#include "tgraph/in_place.h"
#include "tgraph/index.h"
#include "tgraph/linalg.h"
#include "tgraph/nn.h"
#include "tgraph/program.h"
#include "tgraph/random.h"
#include "tgraph/reduce.h"
#include "tgraph/scatter.h"
#include "tgraph/shape.h"
#include "tgraph/sort.h"
#include "tgraph/tensor.h"
#include "tgraph/threads.h"
#include "tgraph/training.h"
#include "tgraph/version.h"

#endif
