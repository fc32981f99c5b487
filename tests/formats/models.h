/* Builds small ONNX models, one at a time. Lists of names and of numbers are parted by spaces. */
#ifndef TG_TESTS_FORMATS_MODELS_H
#define TG_TESTS_FORMATS_MODELS_H

#include "formats/onnx/message.h"
#include "tensors.h"

#define ONNX_TYPE(name) TG_ONNX__TENSOR_PROTO__DATA_TYPE__##name

/* Starts another model. All that the last one held is freed. */
TgOnnx__ModelProto *new_model(int opset);

/* Each word of `shape` is a length, the name of a dynamic axis, or ? for one without a name. */
void add_input(const char *name, int element_type, const char *shape);
void add_output(const char *name);

/* Initializers. Missing values are 0. */
TgOnnx__TensorProto *add_floats(const char *name, const char *shape, const char *values);
TgOnnx__TensorProto *add_integers(const char *name, const char *shape, const char *values);
TgOnnx__TensorProto *add_random_floats(const char *name, const char *shape, double min, double max);
void move_to_file(TgOnnx__TensorProto *tensor, const char *location, const char *offset);

/* An input or output written as - is left out. */
TgOnnx__NodeProto *add_node(const char *op, const char *inputs, const char *outputs);
void add_cast(const char *input, const char *output, int element_type);

/* Attributes of the latest node. */
void with_int(const char *name, int64_t value);
void with_real(const char *name, float value);
void with_ints(const char *name, const char *values);
void with_text(const char *name, const char *value);
void with_graph(const char *name, TgOnnx__GraphProto *body);

/* What is added between these calls makes up a body, or a function of the domain "local". Bodies
 * nest, and each list of inputs and outputs has only names. */
void begin_body(void);
TgOnnx__GraphProto *end_body(const char *inputs, const char *outputs);
void end_function(const char *name, const char *inputs, const char *outputs);
void add_call(const char *function, const char *inputs, const char *outputs);
void with_reference(const char *name, const char *attribute_of_call);

tg_bytes model_bytes(void);
void save_model(const char *path);

/* Imports the model into the test's graph. `import_output` must succeed, and gives that output. */
tg_status import_model(const tg_onnx_options *options);
tg_tensor *import_output(const char *name);

#endif
