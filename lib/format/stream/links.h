/* A packed weight's link, as it follows the tensor's shape in a manifest. */
#ifndef CK_FORMAT_STREAM_LINKS_H
#define CK_FORMAT_STREAM_LINKS_H

#include "base/cursor.h"
#include "tensor/manifest.h"

/* Among a tensor's flags. FP8 keeps the short form, which the first release reads too. */
enum { CK_LINK_SCALE = 2, CK_LINK_GROUP = 4, CK_LINK_FLAGS = CK_LINK_SCALE | CK_LINK_GROUP };

unsigned ck_link_flag(const ck_tensor *tensor);
void ck_put_link(ck_buffer *out, const ck_tensor *tensor, const ck_map *places);
/* A member may come later in the list, so its place is appended to `places`, for ck_resolve_links at the end. */
int ck_take_link(ck_cursor *in, ck_arena *arena, ck_tensor *tensor, uint64_t flags, ck_buffer *places, ck_error *err)
	CK_MUST_USE;
int ck_resolve_links(ck_manifest *manifest, const ck_buffer *places, ck_error *err) CK_MUST_USE;

#endif
