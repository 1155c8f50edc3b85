#include "codec/json.h"
#include "list.h"

static void put_members(ck_buffer *out, const ck_meta *meta)
{
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		ck_put_text(out, i ? ",\n  " : "\n  ");
		cli_put_json_name(out, ck_meta_key(meta, i));
		ck_put_text(out, ": ");
		ck_json_put_value(out, ck_meta_value(meta, i));
	}
}

static void put_rows(ck_buffer *out, const ck_meta *meta, bool brief)
{
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		cli_put_name(out, ck_meta_key(meta, i));
		ck_put_text(out, "\t");
		cli_put_type(out, ck_meta_value(meta, i));
		ck_put_text(out, "\t");
		cli_put_value(out, ck_meta_value(meta, i), 0, brief);
		ck_put_text(out, "\n");
	}
}

void list_metadata(ck_buffer *out, const ck_meta *meta, list_style style)
{
	if (style == LIST_JSON) {
		put_members(out, meta);
	} else if (style == LIST_TSV) {
		put_rows(out, meta, false);
	} else {
		ck_buffer table = { 0 };
		ck_put_text(&table, ck_meta_count(meta) ? "KEY\tTYPE\tVALUE\n" : "no metadata\n");
		put_rows(&table, meta, true);
		cli_put_aligned(out, &table, "lll");
	}
}
