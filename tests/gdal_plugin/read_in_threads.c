/* read_in_threads EXPECTED MAP...
 * Eight threads open the maps, read random windows and close them again, and compare with the expected bytes.
 * It is a program of its own so that it can run under ThreadSanitizer. */
#include <gdal.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 8, OPENINGS = 4, WINDOWS = 10 };

static int width, height, map_count;
static char **maps;
static unsigned char *expected;
static atomic_int windows_read, windows_wrong;

static int read_window(GDALDatasetH raster, int x, int y, int across, int down, unsigned char *pixels) {
    return raster && GDALRasterIO(GDALGetRasterBand(raster, 1), GF_Read, x, y, across, down, pixels, across,
                                  down, GDT_Byte, 0, 0) == CE_None;
}

static void check_window(GDALDatasetH raster, unsigned *seed) {
    const int x = rand_r(seed) % width, y = rand_r(seed) % height;
    const int across = 1 + rand_r(seed) % (width - x), down = 1 + rand_r(seed) % (height - y);
    unsigned char *pixels = malloc((size_t)across * down);
    int same = pixels && read_window(raster, x, y, across, down, pixels);
    for (size_t line = 0; same && line < (size_t)down; line++)
        same = !memcmp(pixels + line * across, expected + (y + line) * width + x, (size_t)across);
    free(pixels);
    windows_read++;
    windows_wrong += !same;
}

static void *read_windows(void *seed) {
    for (int opening = 0; opening < OPENINGS; opening++) {
        GDALDatasetH raster = GDALOpen(maps[rand_r(seed) % map_count], GA_ReadOnly);
        for (int i = 0; i < WINDOWS; i++)
            check_window(raster, seed);
        if (raster)
            GDALClose(raster);
    }
    return nullptr;
}

int main(int argc, char **argv) {
    GDALAllRegister();
    GDALDatasetH stored = argc > 2 ? GDALOpen(argv[1], GA_ReadOnly) : nullptr;
    if (!stored)
        return EXIT_FAILURE;
    width = GDALGetRasterXSize(stored);
    height = GDALGetRasterYSize(stored);
    expected = malloc((size_t)width * height);
    if (!expected || !read_window(stored, 0, 0, width, height, expected))
        return EXIT_FAILURE;
    GDALClose(stored);
    maps = argv + 2;
    map_count = argc - 2;

    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = (unsigned)i + 1;
        if (pthread_create(&threads[i], nullptr, read_windows, &seeds[i]) != 0)
            return EXIT_FAILURE;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    printf("%d windows read, %d wrong\n", windows_read, windows_wrong);
    free(expected);
    GDALDestroyDriverManager();
    return windows_wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
