/* write FORMAT FILE saves a layer from this program's own buffers, with metadata. */
#include <ck/ck.h>
#include <stdio.h>

static const float weight[2][3] = { { 1, 2, 3 }, { -4, 0.5F, 6 } }, bias[2] = { 0.25F, -1 };

static int save(ck_model *model, const char *format, const char *path, ck_error *err)
{
	const uint64_t shape[] = { 2, 3 };
	const char *const labels[] = { "cat", "dog" };
	ck_meta *meta = ck_model_meta(model);
	/* Calls nest, and nothing is converted until the file is written. */
	const ck_tensor *halved = ck_op_cast(model, ck_op_borrow(model, CK_F32, 2, shape, weight, err), CK_F16, err);
	if (ck_model_add(model, "fc.weight", halved, err) < 0 ||
	    ck_model_add(model, "fc.bias", ck_op_borrow(model, CK_F32, 1, shape, bias, err), err) < 0 ||
	    ck_meta_set_string(meta, "general.name", "tiny", 4, err) < 0 ||
	    ck_meta_set_uint(meta, "tiny.epochs", CK_VALUE_U32, 12, err) < 0 ||
	    ck_meta_set_strings(meta, "tiny.labels", labels, NULL, 2, err) < 0)
		return -1;
	return ck_model_save(model, format, path, err);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	ck_error err;
	ck_model *model = ck_model_new(&err);
	bool failed = !model || save(model, argv[1], argv[2], &err) < 0;
	if (failed)
		fprintf(stderr, "%s\n", err.message);
	ck_model_close(model);
	return failed;
}
