subdir('onnx')
libraries += dependency('jansson')
sources += files(
    'buffer.c',
    'dlpack.c',
    'identify.c',
    'npy.c',
    'safetensors.c',
)
