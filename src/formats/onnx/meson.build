libraries += dependency('libprotobuf-c')

# The package gets our prefix, so that the static library cannot clash with another ONNX reader.
onnx_schema = configure_file(input: get_option('onnx_schema'), output: 'onnx.proto', capture: true,
                             command: ['sed', 's/^package onnx;/package tg_onnx;/', '@INPUT@'])
onnx_parser = custom_target(input: onnx_schema, output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
                            command: [find_program('protoc-c'), '--proto_path=@OUTDIR@',
                                      '--c_out=@OUTDIR@', '@OUTDIR@/onnx.proto'])
newer_parser = custom_target(input: 'newer.proto', output: ['newer.pb-c.c', 'newer.pb-c.h'],
                             command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@',
                                       '--c_out=@OUTDIR@', '@INPUT@'])

sources += [onnx_parser, newer_parser]
sources += files(
    'activation_ops.c',
    'attention_ops.c',
    'compose.c',
    'constant_ops.c',
    'control_ops.c',
    'elementwise_ops.c',
    'evaluate.c',
    'fold.c',
    'functions.c',
    'fractions.c',
    'import.c',
    'index_ops.c',
    'inputs.c',
    'layer_ops.c',
    'loss_ops.c',
    'matrix_ops.c',
    'message.c',
    'node.c',
    'nodes.c',
    'operators.c',
    'outline.c',
    'pool_ops.c',
    'quantized_ops.c',
    'random_ops.c',
    'recurrent_ops.c',
    'reduce_ops.c',
    'resize_ops.c',
    'running_ops.c',
    'sample_ops.c',
    'scatter_ops.c',
    'selection_ops.c',
    'sequence_ops.c',
    'shape_ops.c',
    'signal_ops.c',
    'stretch.c',
    'tensor.c',
    'trigonometric_ops.c',
    'window_ops.c',
    'windows.c',
)
