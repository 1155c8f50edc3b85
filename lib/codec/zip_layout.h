/* The records of a zip archive, from PKWARE's APPNOTE. */
#ifndef CK_CODEC_ZIP_LAYOUT_H
#define CK_CODEC_ZIP_LAYOUT_H

enum {
	ZIP_LOCAL_MAGIC = 0x04034b50,
	ZIP_DESCRIPTOR_MAGIC = 0x08074b50,
	ZIP_ENTRY_MAGIC = 0x02014b50,
	ZIP_END64_MAGIC = 0x06064b50,
	ZIP_LOCATOR_MAGIC = 0x07064b50,
	ZIP_END_MAGIC = 0x06054b50,

	/* Without names, extra fields and comments. */
	ZIP_LOCAL_BYTES = 30,
	ZIP_ENTRY_BYTES = 46,
	ZIP_END64_BYTES = 56,
	ZIP_LOCATOR_BYTES = 20,
	ZIP_END_BYTES = 22,

	ZIP_STORED = 0,
	ZIP_DEFLATED = 8,

	ZIP_FLAG_ENCRYPTED = 1,
	ZIP_FLAG_DESCRIPTOR = 8, /* the CRC and sizes follow the data */
	ZIP_FLAG_UTF8 = 0x800,

	ZIP_EXTRA_ZIP64 = 1, /* holds the values of the 32-bit fields that are all ones */
};

#endif
