#ifndef CK_FORMAT_TALLY_H
#define CK_FORMAT_TALLY_H

#include "format/reader.h"

/* What follows a tally's names in a message: it keeps only the first three. */
static inline const char *ck_tally_more(const ck_tally *tally)
{
	return tally->count > 3 ? ", ..." : "";
}

#endif
