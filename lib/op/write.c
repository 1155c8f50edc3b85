/* Joins the runner to a format's writer. */
#include <unistd.h>

#include "ck/experimental/write.h"
#include "format/stream/stream.h"
#include "op/runner.h"
#include "op/storable.h"
#include "os/draft.h"

typedef struct output {
	const ck_writer *writer;
	ck_packer packer;
	ck_scratch scratch;
} output;

static int call(int (*step)(ck_packer *, ck_error *), output *out, ck_error *err)
{
	return step ? step(&out->packer, err) : 0;
}

static int begin_tensor(void *context, size_t index, ck_error *err)
{
	output *out = context;
	out->packer.crc = 0;
	return out->writer->begin_tensor ? out->writer->begin_tensor(&out->packer, index, err) : 0;
}

static int end_tensor(void *context, size_t index, ck_error *err)
{
	output *out = context;
	return out->writer->end_tensor ? out->writer->end_tensor(&out->packer, index, err) : 0;
}

static int frame(output *out, size_t index, uint64_t offset, uint64_t *size, ck_error *err)
{
	return out->writer->frame ? out->writer->frame(&out->packer, index, offset, size, err) : 0;
}

typedef int put_fn(ck_sink *sink, const void *data, size_t size, ck_error *err);

static int put_framed(put_fn *put, output *out, size_t index, uint64_t offset, const void *data, size_t size,
                      uint32_t crc, ck_error *err)
{
	if (out->packer.wants_crc)
		out->packer.crc = ck_crc_join(CK_CRC32, out->packer.crc, crc, size);
	for (uint64_t done = 0, run; done < size; done += run) {
		run = size - done;
		if (frame(out, index, offset + done, &run, err) < 0 ||
		    put(out->packer.sink, (const char *)data + done, run, err) < 0)
			return -1;
	}
	return 0;
}

static int take(void *context, size_t index, uint64_t offset, const void *data, size_t size, uint32_t crc,
                ck_error *err)
{
	return put_framed(ck_sink_write, context, index, offset, data, size, crc, err);
}

static int keep(void *context, size_t index, uint64_t offset, const void *data, size_t size, uint32_t crc,
                ck_error *err)
{
	return put_framed(ck_sink_give, context, index, offset, data, size, crc, err);
}

static int pass_run(output *out, ck_blob *blob, uint64_t offset, uint64_t size, ck_error *err)
{
	uint64_t done, step;
	if (ck_blob_send(blob, offset, size, out->packer.sink, &done, err) < 0)
		return -1;
	for (; done < size; done += step) {
		step = ck_min(size - done, CK_PIECE_BYTES);
		out->scratch.depth = 0;
		void *buffer = ck_scratch_take(&out->scratch, step, err);
		if (!buffer || ck_blob_read(blob, offset + done, step, buffer, &out->scratch, err) < 0 ||
		    ck_sink_write(out->packer.sink, buffer, step, err) < 0)
			return -1;
	}
	return 0;
}

static int pass(void *context, size_t index, uint64_t offset, uint64_t size, ck_error *err)
{
	output *out = context;
	for (uint64_t done = 0, run; done < size; done += run) {
		run = size - done;
		if (frame(out, index, offset + done, &run, err) < 0 ||
		    pass_run(out, out->packer.manifest->tensors[index]->data, offset + done, run, err) < 0)
			return -1;
	}
	return 0;
}

static bool has_payload(const ck_manifest *manifest)
{
	for (size_t i = 0; i < manifest->count; i++)
		if (manifest->tensors[i]->data && manifest->tensors[i]->bytes)
			return true;
	return false;
}

static size_t sink_count(const ck_packer *packer)
{
	return packer->sinks.size / sizeof(ck_sink *);
}

static ck_sink **sinks_of(const ck_packer *packer)
{
	return (ck_sink **)packer->sinks.data;
}

/* All files are written in full before any gets its name, so a full disk replaces none. */
static int pack(ck_model *model, output *out, ck_error *err)
{
	ck_packer *packer = &out->packer;
	packer->manifest = ck_make_storable(model, out->writer, err);
	if (!packer->manifest || call(out->writer->arrange, out, err) < 0)
		return -1;
	/* With no tensor data, the header alone is a loadable file, so the inputs are checked before it is written. */
	if (!has_payload(packer->manifest) && ck_model_finish(model, err) < 0)
		return -1;
	ck_blob **blobs = ck_blobs_of(packer->manifest, err);
	if (!blobs || call(out->writer->begin, out, err) < 0 || (packer->sink && ck_sink_flush(packer->sink, err) < 0))
		return -1;
	const bool to_pipe = !ck_packer_splits(packer) && ck_takes_pages(ck_sink_fd(packer->sink));
	ck_consumer consumer = {
		begin_tensor,         take, packer->wants_crc ? NULL : pass, end_tensor, packer->wants_crc, out,
		to_pipe ? keep : NULL
	};
	if (ck_run(model, blobs, packer->manifest->count, &consumer, err) < 0 || call(out->writer->end, out, err) < 0)
		return -1;
	return ck_sinks_settle(sinks_of(packer), sink_count(packer), packer->supersedes, err);
}

static const ck_writer *find_writer(const char *name)
{
	static const ck_writer *const writers[] = { &ck_writer_stream,      &ck_writer_raw, &ck_writer_gguf,
		                                    &ck_writer_safetensors, &ck_writer_pt,  &ck_writer_npz,
		                                    &ck_writer_fdl };
	for (size_t i = 0; i < CK_COUNT(writers); i++)
		if (strcmp(writers[i]->name, name) == 0)
			return writers[i];
	return NULL;
}

static int open_output(output *out, int fd, ck_error *err)
{
	ck_packer *packer = &out->packer;
	if (ck_packer_splits(packer) && !out->writer->splits)
		return ck_fail_usage(err, "%s cannot be split", out->writer->title);
	if (packer->split_ends && out->writer != &ck_writer_gguf)
		return ck_fail_usage(err, "only GGUF can be split at given tensors");
	if (ck_packer_splits(packer))
		return packer->path ? 0
		                    : ck_fail_usage(err, "%s needs a path (-o)",
		                                    packer->side_files ? "a folder" : "split output");
	if (packer->path)
		return ck_packer_next_file(packer, packer->path, err);
	return ck_packer_use_sink(packer, ck_sink_on(fd, fd == STDOUT_FILENO ? "standard output" : "output", err), err);
}

static int write_model(ck_model *model, const char *format, const char *path, int fd, ck_error *err)
{
	output out = { .writer = find_writer(format),
		       .packer = { .scope = model->scope,
		                   .path = path,
		                   .split_bytes = model->settings.split_bytes,
		                   .split_ends = model->settings.split_ends,
		                   .split_files = model->settings.split_files,
		                   .split_if_needed = model->settings.split_if_needed,
		                   .side_files = model->settings.side_files,
		                   .side_files_context = model->settings.side_files_context,
		                   .checksum = model->settings.checksum || model->manifest->checksummed } };
	if (!out.writer)
		return ck_fail_usage(err, "cannot write the format '%s'", format);
	int status = open_output(&out, fd, err) < 0 ? -1 : pack(model, &out, err);
	if (status < 0 && out.writer->interrupt)
		out.writer->interrupt(&out.packer);
	const sigset_t signals = ck_hold_signals(); /* so that Ctrl-C cannot leave half a set of shards */
	if (status == 0)
		status = ck_sinks_publish(sinks_of(&out.packer), sink_count(&out.packer), err);
	for (size_t i = 0; i < sink_count(&out.packer); i++)
		ck_sink_free(sinks_of(&out.packer)[i]);
	void (*last_step)(ck_packer *) = status < 0 ? out.writer->abort : out.writer->committed;
	if (last_step)
		last_step(&out.packer);
	ck_resume_signals(&signals);
	ck_buffer_free(&out.packer.sinks);
	ck_scratch_free(&out.scratch);
	return status;
}

int ck_model_split_at(ck_model *model, const size_t *ends, size_t files, ck_error *err)
{
	for (size_t i = 1; i < files; i++)
		if (ends[i] < ends[i - 1])
			return ck_fail_usage(err, "file %zu of %zu would end before it starts", i + 1, files);
	model->settings.split_files = files;
	model->settings.split_ends =
		files ? (size_t *)ck_copy(&model->scope->arena, ends, files * sizeof *ends, err) : NULL;
	return files && !model->settings.split_ends ? -1 : 0;
}

void ck_model_split_if_needed(ck_model *model)
{
	model->settings.split_if_needed = true;
}

void ck_model_set_side_files(ck_model *model, ck_side_files_fn *list, void *context)
{
	ck_settings *settings = &model->settings;
	settings->side_files = list;
	settings->side_files_context = context;
	if (!settings->split_bytes) {
		settings->split_bytes = UINT64_C(50000000000); /* transformers' max_shard_size */
		settings->split_if_needed = true;
	}
}

int ck_model_save(ck_model *model, const char *format, const char *path, ck_error *err)
{
	return write_model(model, format, path, -1, err);
}

int ck_model_write(ck_model *model, const char *format, int fd, ck_error *err)
{
	return write_model(model, format, NULL, fd, err);
}

void ck_stream_abort(int fd)
{
	ck_stream_write_abort(fd);
}

void ck_remove_temporaries(void)
{
	ck_drafts_remove();
}
