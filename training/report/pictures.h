/* Prepared scenes as cairo surfaces. Where there is nothing to show they are transparent. */
#pragma once

#include "training/report/page.h"

/* A window's imagery, with the nearest pixel for each of `size`. null on failure. */
cairo_surface_t *fn_imagery_picture(const fn_dataset *data, int scene, fn_window window, fn_shape size,
                                    fn_error *error);

/* Class indices in their colours, but not where `labels` says that there is no imagery. A surface that could
 * not be made fails in fn_page_picture. */
cairo_surface_t *fn_class_picture(const fn_dataset *data, const unsigned char *classes,
                                  const unsigned char *labels, fn_shape size);
