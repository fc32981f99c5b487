/* The contender OpenVINO. */
#include "contender.h"

#include <openvino/c/openvino.h>
#include <stdio.h>

static ov_infer_request_t *request;

static void check(ov_status_e status)
{
    if (status)
        fail(ov_get_error_info(status));
}

static ov_tensor_t *wrap(tensor x, const ov_output_const_port_t *port)
{
    ov_element_type_e dtype;
    ov_shape_t shape;
    ov_tensor_t *value;
    check(ov_port_get_element_type(port, &dtype));
    check(ov_const_port_get_shape(port, &shape));
    check(ov_tensor_create_from_host_ptr(dtype, shape, x.data, &value));
    return value;
}

void prepare(const char *model, const tensor *tensors, int count, int threads)
{
    enum { PROPERTY_WORDS = 4 };
    char thread_count[16];
    snprintf(thread_count, sizeof thread_count, "%d", threads);
    ov_core_t *core;
    ov_compiled_model_t *compiled;
    check(ov_core_create(&core));
    check(ov_core_compile_model_from_file(core, model, "CPU", PROPERTY_WORDS, &compiled,
                                          ov_property_key_inference_num_threads, thread_count,
                                          ov_property_key_hint_inference_precision, "f32"));
    check(ov_compiled_model_create_infer_request(compiled, &request));

    ov_output_const_port_t *port;
    for (size_t i = 0; i + 1 < (size_t)count; i++) {
        check(ov_compiled_model_input_by_index(compiled, i, &port));
        check(ov_infer_request_set_input_tensor_by_index(request, i, wrap(tensors[i], port)));
    }
    check(ov_compiled_model_output_by_index(compiled, 0, &port));
    check(ov_infer_request_set_output_tensor_by_index(request, 0, wrap(tensors[count - 1], port)));
}

void run(void)
{
    check(ov_infer_request_infer(request));
}
