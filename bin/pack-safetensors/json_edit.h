/* Changing a few members of parsed JSON. All else keeps its order, and numbers keep their digits. */
#ifndef CK_PACK_SAFETENSORS_JSON_EDIT_H
#define CK_PACK_SAFETENSORS_JSON_EDIT_H

#include "codec/json.h"

/* `edits` is a list for these functions. `value` is JSON text, or NULL to remove the member; a new member goes last.
 * An edit that would change nothing is not listed, nor is one to what is not an object. The strings are borrowed. */
void json_edit(ck_buffer *edits, const ck_json *object, const char *key, const char *value);
/* Indented, as transformers writes it. `edits` may be NULL. */
void json_put_edited(ck_buffer *out, const ck_json *root, const ck_buffer *edits);

#endif
