/* A bare pickle. Most hold NumPy arrays. Two others refer to files beside them: the data.pkl of a torch.save file that
 * has been unzipped, and the .metadata of a distributed checkpoint. */
#include "format/pytorch/plain.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/pickle_opcodes.h"
#include "format/formats.h"
#include "format/pytorch/torch.h"
#include "os/path.h"

typedef struct plain {
	torch_file file;
	ck_neighbours neighbours;
	ck_buffer roots; /* of ck_py * */
} plain;

/* Protocols 0 and 1 have no signature, so these go by how a dict, a list or an object starts in them. */
static bool recognises(const ck_probe *probe)
{
	static const char openers[] = { (char)OP_FRAME, OP_GLOBAL,     OP_EMPTY_DICT,     OP_EMPTY_LIST,
		                        OP_MARK,        OP_BINUNICODE, OP_SHORT_BINSTRING };
	static const char starts[][14] = { "(dp0\n", "(dp1\n",   "(lp0\n",  "(lp1\n",      "((dp",
		                           "((lp",   "(cnumpy.", "cnumpy.", "ccopy_reg\n", "ccollections\n" };
	const uint8_t *head = probe->head;
	if (probe->size < sizeof *starts)
		return probe->size > 2 && head[0] == OP_PROTO && head[1] >= 2 && head[1] <= 5;
	for (size_t i = 0; i < CK_COUNT(starts); i++)
		if (memcmp(head, starts[i], strlen(starts[i])) == 0)
			return true;
	if (head[0] == OP_EMPTY_DICT || head[0] == OP_EMPTY_LIST)
		return head[1] == OP_BINPUT && head[2] <= 1;
	return head[0] == OP_PROTO && head[1] >= 2 && head[1] <= 5 && memchr(openers, head[2], sizeof openers);
}

static ck_blob *find_storage(torch_file *file, const torch_storage *storage, ck_error *err)
{
	const char *name = ck_print(&file->pickles.arena, err, "data/%s", storage->key);
	ck_blob *blob = name ? ck_reader_neighbour(file->reader, &((plain *)file)->neighbours, name, err) : NULL;
	if (!blob)
		ck_context(err, "this is the pickle of an unzipped checkpoint, which needs its folder");
	else if (blob->size < storage->bytes)
		ck_fail(err, "its storage '%s' should have %" PRIu64 " bytes, but has only %" PRIu64, name,
		        storage->bytes, blob->size);
	else
		return blob;
	return NULL;
}

/* The other members of an unzipped checkpoint. */
static int read_unzipped_facts(plain *self, ck_error *err)
{
	ck_reader *reader = self->file.reader;
	const char *order = ck_reader_path_beside(reader, "byteorder", err);
	const char *constants = order ? ck_reader_path_beside(reader, "constants", err) : NULL;
	if (!constants)
		return -1;
	if (ck_path_exists(constants))
		ck_note(reader->scope,
		        "%s: left out the constants of the TorchScript code; zip the folder again to read them",
		        reader->name);
	if (!ck_path_exists(order))
		return 0;
	char text[sizeof "little"] = { 0 };
	ck_blob *file = ck_blob_open(reader->scope, order, err);
	if (!file || ck_blob_read(file, 0, ck_min(file->size, sizeof text - 1), text, NULL, err) < 0)
		return -1;
	return torch_set_byte_order(&self->file, text, err);
}

/* Calling pickle.dump once for each parameter was common with Theano. Such pickles are named like a list's items. */
static int read_roots(plain *self, ck_blob *pickle, ck_error *err)
{
	ck_scanner in = { .blob = pickle };
	ck_py *root;
	do {
		root = ck_pickle_read(&self->file.pickles, &in, err);
		ck_put(&self->roots, (const void *)&root, sizeof(ck_py *));
	} while (root && ck_scan_left(&in));
	ck_scanner_free(&in);
	return root ? ck_buffer_check(&self->roots, err) : -1;
}

static int read_contents(plain *self, ck_blob *pickle, ck_error *err)
{
	torch_file *file = &self->file;
	if (read_roots(self, pickle, err) < 0)
		return -1;
	ck_py list = { .kind = CK_PY_LIST,
		       .count = (uint32_t)(self->roots.size / sizeof(ck_py *)),
		       .items = (ck_py **)self->roots.data };
	ck_py *root = list.count == 1 ? list.items[0] : &list;
	bool is_whole_file = pickle == file->reader->file;
	if (is_whole_file && strcmp(torch_class_name(root), "torch.distributed.checkpoint.metadata.Metadata") == 0)
		return torch_read_distributed(file->reader, root, err);
	if (is_whole_file && file->pickles.persistent.size) {
		file->find_storage = find_storage;
		if (file->reader->path && read_unzipped_facts(self, err) < 0)
			return -1;
	}
	file->reads_arrays = !file->find_storage;
	return torch_flatten(file, root, file->prefix ? "." : file->reader->options->key, err);
}

int ck_read_plain_pickle(ck_reader *reader, ck_blob *pickle, const char *prefix, ck_error *err)
{
	plain self = { .file = { .reader = reader, .prefix = prefix } };
	int status = read_contents(&self, pickle, err);
	ck_neighbours_free(&self.neighbours);
	ck_buffer_free(&self.roots);
	ck_pickles_free(&self.file.pickles);
	return status;
}

static int read_plain(ck_reader *reader, ck_error *err)
{
	return ck_read_plain_pickle(reader, reader->file, NULL, err);
}

const ck_format ck_format_pickle = { .name = "pickle", .recognises = recognises, .read = read_plain };
