libraries += dependency('libprotobuf-c')

# The package gets our prefix, so that the static library cannot clash with another ONNX reader.
onnx_schema = configure_file(input: get_option('onnx_schema'), output: 'onnx.proto', capture: true,
                             command: ['sed', 's/^package onnx;/package tg_onnx;/', '@INPUT@'])
onnx_parser = custom_target(input: onnx_schema, output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
                            command: [find_program('protoc-c'), '--proto_path=@OUTDIR@',
                                      '--c_out=@OUTDIR@', '@OUTDIR@/onnx.proto'])

sources += onnx_parser
sources += files(
    'activation_ops.c',
    'constant_ops.c',
    'elementwise_ops.c',
    'evaluate.c',
    'fold.c',
    'import.c',
    'index_ops.c',
    'inputs.c',
    'layer_ops.c',
    'message.c',
    'node.c',
    'operators.c',
    'reduce_ops.c',
    'resize_ops.c',
    'shape_ops.c',
    'tensor.c',
    'window_ops.c',
)
