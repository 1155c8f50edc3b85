/* A measurement's result, as the table that ck/measure.h describes. */
#ifndef CK_OP_FIGURES_H
#define CK_OP_FIGURES_H

#include "ck/meta.h"
#include "kernel/measure/measure.h"

/* `damage` may be NULL. */
int ck_figures_of_faults(ck_meta *figures, const ck_faults *faults, const char *damage, ck_error *err) CK_MUST_USE;
int ck_figures_of_summary(ck_meta *figures, const ck_summary *summary, ck_error *err) CK_MUST_USE;
int ck_figures_of_distance(ck_meta *figures, const ck_distance *distance, ck_error *err) CK_MUST_USE;

#endif
