/* fit FILE loads what it can into this program's parameters, as load_state_dict(strict=False) does. */
#include <ck/ck.h>
#include <stdio.h>

static float weight[2][3], bias[2], temperature = 1;

static const struct {
	const char *name;
	size_t rank;
	uint64_t shape[2];
	void *values;
} parameters[] = {
	{ "fc.weight", 2, { 2, 3 }, weight },
	{ "fc.bias", 1, { 2 }, bias },
	{ "temperature", 0, { 0 }, &temperature },
};
enum { COUNT = sizeof parameters / sizeof *parameters };

static const ck_fit *compare(ck_model *model, ck_error *err)
{
	ck_model *wanted = ck_model_new_child(model, err);
	for (size_t i = 0; wanted && i < COUNT; i++) {
		const ck_tensor *empty =
			ck_op_borrow(wanted, CK_F32, parameters[i].rank, parameters[i].shape, NULL, err);
		if (ck_model_add(wanted, parameters[i].name, empty, err) < 0)
			return NULL;
	}
	return wanted ? ck_fit_compare(model, wanted, err) : NULL;
}

static int load(ck_model *model, ck_error *err)
{
	const ck_fit *fit = compare(model, err);
	if (ck_fit_apply(fit, true, err) < 0)
		return -1;
	for (size_t i = 0; i < ck_fit_count(fit, CK_FIT_MISSING); i++) {
		const char *near = ck_fit_remark(fit, CK_FIT_MISSING, i);
		printf("missing: %s (nearest: %s)\n", ck_fit_name(fit, CK_FIT_MISSING, i), near ? near : "none");
	}
	/* The model now lists the parameters, in their order and as f32. */
	for (size_t i = 0; i < COUNT; i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		if (ck_tensor_present(tensor) &&
		    ck_tensor_read(tensor, 0, ck_tensor_bytes(tensor), parameters[i].values, err) < 0)
			return -1;
	}
	return ck_model_finish(model, err);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	ck_error err;
	ck_model *model = ck_open(argv[1], &err);
	bool failed = !model || load(model, &err) < 0;
	if (failed)
		fprintf(stderr, "%s\n", err.message);
	else
		printf("%g %g %g\n", weight[1][0], bias[0], temperature);
	ck_model_close(model);
	return failed;
}
