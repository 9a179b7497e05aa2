#include "gdal_plugin/dataset.h"

extern "C" {
#include "gdal_plugin/driver.h"
#include "gdal_plugin/map_description.h"
#include "gdal_plugin/pixel_function.h"
}

#include <memory>

CPLErr fn_report(bool ok, const fn_error &error) {
    if (!ok)
        CPLError(CE_Failure, strcmp(error.message, FN_INTERRUPTED) ? CPLE_AppDefined : CPLE_UserInterrupt,
                 "%s", error.message);
    return ok ? CE_None : CE_Failure;
}

namespace {

constexpr int BLOCK_SIDE = 256;

fn_request request_for(void *buffer, fn_shape size, GDALDataType type, GSpacing pixel_space,
                       GSpacing line_space) {
    fn_request request{};
    request.columns.count = size.width;
    request.rows.count = size.height;
    request.band_count = 1;
    request.buffer = buffer;
    request.type = type;
    request.pixel_space = pixel_space;
    request.line_space = line_space;
    return request;
}

// A window may start between pixels, as rasterio's do.
bool is_one_to_one(fn_window window, fn_shape buffer, const GDALRasterIOExtraArg *extra) {
    return buffer.width == window.width && buffer.height == window.height &&
           (!extra || !extra->bFloatingPointWindowValidity ||
            (extra->dfXOff == window.x && extra->dfYOff == window.y && extra->dfXSize == window.width &&
             extra->dfYSize == window.height));
}

class FreDNetBand final : public GDALPamRasterBand {
  public:
    FreDNetBand(GDALDataType type) {
        eDataType = type;
        nBlockXSize = nBlockYSize = BLOCK_SIDE;
    }

    CPLErr AdviseRead(int x, int y, int width, int height, int, int, GDALDataType, AdviceOptions) override {
        return dataset().advise({x, y, width, height});
    }

    // Viewers ask for approximate statistics when they load a layer. A sample would cost minutes, and any
    // guess would be copied into exported files.
    CPLErr GetStatistics(int approximate, int force, double *low, double *high, double *mean,
                         double *deviation) override {
        return GDALPamRasterBand::GetStatistics(FALSE, force && !approximate, low, high, mean, deviation);
    }

    CPLErr ComputeStatistics(int approximate, double *low, double *high, double *mean, double *deviation,
                             GDALProgressFunc progress, void *context) override {
        return admit_whole(approximate) ? GDALPamRasterBand::ComputeStatistics(FALSE, low, high, mean,
                                                                               deviation, progress, context)
                                        : CE_Failure;
    }

    CPLErr ComputeRasterMinMax(int approximate, double *range) override {
        return admit_whole(approximate) ? GDALPamRasterBand::ComputeRasterMinMax(FALSE, range) : CE_Failure;
    }

    CPLErr GetHistogram(double low, double high, int count, GUIntBig *histogram, int outliers,
                        int approximate, GDALProgressFunc progress, void *context) override {
        return admit_whole(approximate) ? GDALPamRasterBand::GetHistogram(low, high, count, histogram,
                                                                          outliers, FALSE, progress, context)
                                        : CE_Failure;
    }

    CPLErr GetDefaultHistogram(double *low, double *high, int *count, GUIntBig **histogram, int force,
                               GDALProgressFunc progress, void *context) override {
        // GDAL finds the range of other types than Byte from approximate statistics.
        double unused;
        if (force && eDataType != GDT_Byte &&
            GetStatistics(FALSE, TRUE, low, high, &unused, &unused) != CE_None)
            return CE_Failure;
        return GDALPamRasterBand::GetDefaultHistogram(low, high, count, histogram, force, progress, context);
    }

  protected:
    CPLErr IReadBlock(int column, int row, void *block) override {
        const int size = GDALGetDataTypeSizeBytes(eDataType);
        const fn_window window =
            fn_intersect({column * BLOCK_SIDE, row * BLOCK_SIDE, BLOCK_SIDE, BLOCK_SIDE}, whole());
        if (fn_area(window) < size_t{BLOCK_SIDE} * BLOCK_SIDE)
            memset(block, 0, size_t{BLOCK_SIDE} * BLOCK_SIDE * size);
        return read(
            GF_Read, window,
            request_for(block, {window.height, window.width}, eDataType, size, GSpacing{size} * BLOCK_SIDE),
            nullptr);
    }

    CPLErr IRasterIO(GDALRWFlag access, int x, int y, int width, int height, void *buffer, int buffer_width,
                     int buffer_height, GDALDataType type, GSpacing pixel_space, GSpacing line_space,
                     GDALRasterIOExtraArg *extra) override {
        const fn_window window = {x, y, width, height};
        if (!dataset().resamples(window, {buffer_height, buffer_width}, extra))
            return read(access, window,
                        request_for(buffer, {buffer_height, buffer_width}, type, pixel_space, line_space),
                        extra);
        if (dataset().admit(window) != CE_None)
            return CE_Failure;
        return GDALPamRasterBand::IRasterIO(access, x, y, width, height, buffer, buffer_width, buffer_height,
                                            type, pixel_space, line_space, extra);
    }

  private:
    FreDNetDataset &dataset() const { return *static_cast<FreDNetDataset *>(poDS); }
    fn_window whole() const { return {0, 0, nRasterXSize, nRasterYSize}; }

    CPLErr read(GDALRWFlag access, fn_window window, fn_request request,
                const GDALRasterIOExtraArg *extra) const {
        request.bands = &nBand;
        return dataset().read(access, window, request, extra);
    }

    bool admit_whole(bool approximate) const {
        if (approximate)
            CPLError(CE_Failure, CPLE_NotSupported,
                     "a FreDNet map has no approximate statistics: ask for exact ones, "
                     "which compute all of it, or export it");
        return !approximate && dataset().admit(whole()) == CE_None;
    }
};

} // namespace

FreDNetDataset::FreDNetDataset(fn_map *map, int ticket) : map_(map), ticket_(ticket) {
    nRasterXSize = map->width;
    nRasterYSize = map->height;
    nPamFlags |= GPF_NOSAVE;
    const CPLConfigOptionSetter storage("GDAL_PAM_ENABLED", "YES", false);
    for (int band = 1; band <= (ticket ? 1 : map->bands); band++)
        SetBand(band, new FreDNetBand(ticket ? GDT_Float64 : map->type));
    if (!ticket)
        fn_map_describe(map, 0, 0, ToHandle(this));
    // So that copies read all bands at once, and blend them once.
    GDALPamDataset::SetMetadataItem("INTERLEAVE", "PIXEL", "IMAGE_STRUCTURE");
}

GDALDataset *FreDNetDataset::open(GDALOpenInfo *info) {
    if (!fn_driver_identify(info->pszFilename, reinterpret_cast<const char *>(info->pabyHeader)))
        return nullptr;
    fn_error error = {"a FreDNet map is computed, and cannot be written to"};
    fn_map *map = info->eAccess == GA_Update
                      ? nullptr
                      : fn_driver_open(info->pszFilename, info->papszOpenOptions, &error);
    const char *positions = CSLFetchNameValue(info->papszOpenOptions, FN_POSITIONS_OPTION);
    const int ticket = map && positions ? fn_positions_enrol(map, positions, &error) : 0;
    if (fn_report(map && (ticket || !positions), error) == CE_None)
        return new FreDNetDataset(map, ticket);
    fn_map_release(map);
    return nullptr;
}

bool FreDNetDataset::release() {
    const bool had_map = map_ != nullptr;
    if (had_map && ticket_)
        fn_positions_withdraw(ticket_);
    fn_map_release(map_);
    map_ = nullptr;
    return had_map;
}

FreDNetDataset::~FreDNetDataset() {
    release();
}

// GDAL calls this at exit on datasets that are still open, while it can still close the imagery.
int FreDNetDataset::CloseDependentDatasets() {
    const bool released = release();
    return GDALPamDataset::CloseDependentDatasets() || released;
}

// Whatever is listed here gets deleted when the dataset is overwritten, so the imagery and the model are not.
char **FreDNetDataset::GetFileList() {
    return STARTS_WITH_CI(GetDescription(), FN_PREFIX) ? nullptr : CSLAddString(nullptr, GetDescription());
}

// Every CreateCopy starts with this advice. The copy loop, which makes one pass, repeats it straight away; a
// driver that reads first, as COG does for its overviews, will be back.
CPLErr FreDNetDataset::advise(fn_window window) {
    intent_ = {window, !read_since_advice_, nullptr, 0};
    read_since_advice_ = false;
    return CE_None;
}

CPLErr FreDNetDataset::AdviseRead(int x, int y, int width, int height, int, int, GDALDataType, int, int *,
                                  AdviceOptions) {
    return advise({x, y, width, height});
}

CPLErr FreDNetDataset::admit(fn_window window) {
    fn_error error = {"the map is closed"};
    if (fn_area(fn_intersect(intent_.region, window)) < fn_area(window))
        intent_ = {window, false, nullptr, 0};
    return fn_report(map_ && fn_map_admit(map_, window, &error), error);
}

bool FreDNetDataset::resamples(fn_window window, fn_shape buffer, const GDALRasterIOExtraArg *extra) const {
    return !ticket_ && extra->eResampleAlg != GRIORA_NearestNeighbour &&
           !is_one_to_one(window, buffer, extra);
}

CPLErr FreDNetDataset::read(GDALRWFlag access, fn_window window, fn_request request,
                            const GDALRasterIOExtraArg *extra) {
    fn_error error = {"a FreDNet map is computed, and cannot be written to"};
    if (access != GF_Read || !map_)
        return fn_report(false, error);
    request.columns.first = window.x;
    request.rows.first = window.y;
    std::unique_ptr<int, decltype(&VSIFree)> columns(nullptr, VSIFree), rows(nullptr, VSIFree);
    if (!is_one_to_one(window, {request.rows.count, request.columns.count}, extra)) {
        const bool exact = extra->bFloatingPointWindowValidity;
        columns.reset(fn_pick_nearest(exact ? extra->dfXOff : window.x, exact ? extra->dfXSize : window.width,
                                      nRasterXSize, request.columns.count));
        rows.reset(fn_pick_nearest(exact ? extra->dfYOff : window.y, exact ? extra->dfYSize : window.height,
                                   nRasterYSize, request.rows.count));
        if (!columns || !rows)
            return fn_report(fn_fail_memory(&error, "the map's pixels"), error);
        request.columns.picks = columns.get();
        request.rows.picks = rows.get();
    }
    request.progress = extra ? extra->pfnProgress : nullptr;
    request.progress_context = extra ? extra->pProgressData : nullptr;
    request.intent = intent_;
    // The copy loop leaves what it writes in GDAL's block cache, until that holds 5% of the machine's memory.
    // Written now, it takes no memory, and is compressed while the pool computes. With several bands, the
    // blocks would stay in the cache all the same.
    if (intent_.single_pass && extra && nBands == 1)
        GDALRasterBlock::FlushDirtyBlocks();
    read_since_advice_ = true;
    return fn_report(ticket_ ? fn_positions_read(map_, ticket_, &request, &error)
                             : fn_map_read(map_, &request, &error),
                     error);
}

CPLErr FreDNetDataset::IRasterIO(GDALRWFlag access, int x, int y, int width, int height, void *buffer,
                                 int buffer_width, int buffer_height, GDALDataType type, int band_count,
                                 BandList bands, GSpacing pixel_space, GSpacing line_space,
                                 GSpacing band_space, GDALRasterIOExtraArg *extra) {
    const fn_window window = {x, y, width, height};
    if (ticket_ || resamples(window, {buffer_height, buffer_width}, extra))
        return BandBasedRasterIO(access, x, y, width, height, buffer, buffer_width, buffer_height, type,
                                 band_count, bands, pixel_space, line_space, band_space, extra);
    fn_request request = request_for(buffer, {buffer_height, buffer_width}, type, pixel_space, line_space);
    request.band_count = band_count;
    request.bands = bands;
    request.band_space = band_space;
    return read(access, window, request, extra);
}
