#include "cli/batch/devices.h"

static const fn_device_choice *add(fn_devices *devices, const fn_map *blank, fn_device_request request,
                                   fn_error *error) {
    const fn_ratio same = {1, 1};
    fn_grid grid;
    fn_map *keeper = fn_grid_plan(&grid, (fn_shape){blank->tiling.tile, blank->tiling.tile}, same, same,
                                  blank->tiling, error)
                         ? fn_map_open_joined(blank, &grid, (fn_source){}, request, error)
                         : nullptr;
    const fn_device_choice *choice = !keeper          ? nullptr
                                     : devices->count ? fn_mapper_start(keeper->mapper, error)
                                                      : fn_map_start(keeper, error);
    if (choice && devices->count && choice->device.backend == &fn_cpu_backend) {
        *error = choice->reason;
        choice = nullptr;
    }
    if (!choice) {
        fn_map_release(keeper);
        return nullptr;
    }
    devices->keepers[devices->count++] = keeper;
    CPLDebug(FN_DRIVER_NAME, "mapping on %s", choice->device.name);
    return choice;
}

bool fn_devices_open(fn_devices *devices, const fn_map *blank, int wanted, fn_error *error) {
    fn_device_request request = blank->options.device;
    const fn_device_choice *first = add(devices, blank, request, error);
    if (!first || first->device.backend == &fn_cpu_backend ||
        strchr(blank->options.text[FN_OPTION_DEVICE], ':'))
        return first != nullptr;
    for (request.index = 1; request.index < FN_MOST_DEVICES && devices->count < wanted; request.index++) {
        fn_device gpu = {first->device.backend, request.index, .fp32 = request.fp32};
        fn_error cause;
        if (gpu.backend->identify(&gpu, &cause) && !add(devices, blank, request, &cause))
            CPLError(CE_Warning, CPLE_AppDefined, "GPU %d is not used: %s", request.index, cause.message);
    }
    return true;
}

void fn_devices_close(fn_devices *devices) {
    while (devices->count)
        fn_map_release(devices->keepers[--devices->count]);
}
