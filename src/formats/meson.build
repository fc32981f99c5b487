subdir('onnx')
libraries += dependency('jansson')
sources += files(
    'buffer.c',
    'identify.c',
    'npy.c',
    'safetensors.c',
)
