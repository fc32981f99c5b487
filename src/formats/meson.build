subdir('onnx')
sources += files(
    'buffer.c',
    'identify.c',
    'npy.c',
)
