#include "cli/batch/secrets.h"

/* As in https://user:password@host/a.tif, and PG:dbname=a password='b c' table=d */
static const char *without_password(const char *source) {
    const char *from = strstr(source, "://"), *to = nullptr;
    if (from) {
        from += strlen("://");
        for (const char *letter = from; *letter && !strchr("/?", *letter); letter++)
            to = *letter == '@' ? letter + 1 : to;
    } else if (source[0] != '/' && (from = strcasestr(source, "password="))) {
        to = from + strlen("password=");
        const char *closing = *to == '\'' ? strchr(to + 1, '\'') : nullptr;
        to = closing ? closing + 1 : to + strcspn(to, " ");
    }
    return to ? CPLSPrintf("%.*s%s", (int)(from - source), source, to) : source;
}

const char *fn_source_without_query(const char *source) {
    source = without_password(source);
    return strstr(source, "://") || STARTS_WITH(source, "/vsicurl?")
               ? CPLSPrintf("%.*s", (int)strcspn(source, "?"), source)
               : source;
}

const char *fn_public_source(const char *source) {
    source = without_password(source);
    const size_t length = strlen(fn_source_without_query(source));
    if (!source[length] || source[length + 1] == '#')
        return source;
    char hash[FN_HASH_TEXT];
    fn_hash_text(fn_hash_string((fn_hash){}, source), hash);
    return CPLSPrintf("%.*s?#%s", (int)length, source, hash);
}

bool fn_has_secret(const fn_sheet *sheet) {
    return strcmp(fn_public_source(sheet->source), sheet->source) != 0;
}

const char *fn_public_fault(const fn_sheet *sheet) {
    /* It may name another address, such as a VRT's source. */
    return sheet->fault && (fn_has_secret(sheet) || strstr(sheet->fault, "://")) ? "it cannot be read"
                                                                                 : sheet->fault;
}
