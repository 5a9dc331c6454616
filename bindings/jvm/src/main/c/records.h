/* Writes the library's records as named fields, in the form that Fields.java reads. */
#include <stdio.h>
#include <string.h>

#include <gpudibs.h>

static void text(FILE *out, const char *name, const char *value) {
    if (value)
        fprintf(out, "=%s%c%s%c", name, '\0', value, '\0');
}

static void number(FILE *out, const char *name, long long value) {
    fprintf(out, "=%s%c%lld%c", name, '\0', value, '\0');
}

/* As its bits, since printf would write a decimal in the locale's form. */
static void real(FILE *out, const char *name, double value) {
    long long bits;
    memcpy(&bits, &value, sizeof bits);
    number(out, name, bits);
}

/* These two enclose a nested record. The outermost has no name, and ends with the stream. */
static void begin(FILE *out, const char *name) {
    if (name)
        fprintf(out, "{%s%c", name, '\0');
}

static void end(FILE *out) { fputc('}', out); }

#define EACH(count) for (size_t i = 0; i < (count); i++)
#define FIELD(field, write) write(out, #field, record->field)
#define LIST(field, count, write) EACH(record->count) write(out, #field, record->field[i])
