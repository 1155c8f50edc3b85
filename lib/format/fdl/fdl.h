/* fastnn's fdl, in little-endian u32s: the magic, the version and the count; then for each tensor the length of its
 * name, the name, the rank, the dimensions, and the f32 values. */
#ifndef CK_FORMAT_FDL_FDL_H
#define CK_FORMAT_FDL_FDL_H

enum { FDL_MAGIC = 0x46444c00, FDL_VERSION = 1, FDL_FIELD = 4 };

#endif
