sources += files(
    'plan_memory.c',
    'driver/conditions.c',
    'driver/exports.c',
    'driver/worker.c',
)
