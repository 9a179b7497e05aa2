/* A run's report.html: one page that needs no network. */
#pragma once

#include "training/scores/assessment.h"

#define FN_RUN_REPORT "report.html"

/* Each flag that was given or has a default, with its value. All that --set gives share one row. */
#define FN_SETTINGS_QUERY                                                                                    \
    "SELECT '--' || flag AS flag, group_concat(ltrim(substr(name, length(flag) + 1) || ' ' || value), ', "   \
    "') AS value "                                                                                           \
    "FROM (SELECT *, CASE WHEN name GLOB 'set *' THEN 'set' ELSE name END AS flag FROM settings WHERE "      \
    "value != '') "                                                                                          \
    "GROUP BY 1"

/* `model` is the run's best; null if it has none, as after preparing alone. */
bool fn_write_report(const fn_assessor *assessor, const fn_model *model, fn_error *error);
