/* Metadata keys in which one ck program leaves something for a later one. docs/stream.md describes them. */
#ifndef CK_BASE_OWN_KEYS_H
#define CK_BASE_OWN_KEYS_H

/* Followed by a file's name: the key holds that file's bytes. Packers leave such keys out. */
#define CK_FILE_KEY_PREFIX "ck.file."
/* Set by ck-lora when it gives a tied head values of its own: the tensors are then right, and config.json is not. */
#define CK_UNTIED_KEY "ck.untied_head"

#endif
