/* Lists of the parts of tensors' names, as the tables of rules write them: words, each between two spaces. A part may
 * stand anywhere in a name; ^ ties it to the start, and $ to the end. */
#ifndef CK_CAST_NAME_PARTS_H
#define CK_CAST_NAME_PARTS_H

#include <stdbool.h>

/* False if `parts` is NULL. */
bool name_has_part(const char *name, const char *parts);

#endif
