subdir('onnx')
libraries += dependency('jansson')
sources += files(
    'buffer.c',
    'dlpack.c',
    'identify.c',
    'json.c',
    'npy.c',
    'safetensors.c',
    'trace.c',
)
