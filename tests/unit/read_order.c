/* Tensors that are decoded from their start, or pieced together, give the same bytes in any order of reading.
 * The bats tests hold what they give in order against each format's own library. */
#include "base/bytes.h"
#include "check.h"
#include "ck/model.h"

static void check_any_order(const ck_tensor *tensor, uint64_t *seed)
{
	ck_error err;
	uint8_t whole[4096], part[sizeof whole];
	uint64_t bytes = ck_tensor_bytes(tensor);
	REQUIRE(bytes <= sizeof whole && ck_tensor_read(tensor, 0, bytes, whole, &err) == 0, &err);
	for (int i = 0; bytes && i < 20; i++) {
		uint64_t offset = test_random(seed) % bytes, size = test_random(seed) % (bytes - offset + 1);
		REQUIRE(ck_tensor_read(tensor, offset, size, part, &err) == 0, &err);
		EXPECT_THAT(!memcmp(part, whole + offset, size), "%s differs from %d on", ck_tensor_name(tensor),
		            (int)offset);
	}
}

int main(void)
{
	static const char *const paths[] = {
		"tests/fixtures/onnx/typed.onnx",
		"tests/fixtures/tensorflow/sliced.index",
		"tests/fixtures/hdf5/latest.h5",
		"tests/fixtures/hdf5/scaled.h5",
	};
	for (uint64_t i = 0, seed = 1; i < CK_COUNT(paths); i++) {
		ck_error err;
		ck_model *model = ck_open(paths[i], &err);
		if (!model && strstr(err.message, "install libhdf5"))
			test_skip("built without libhdf5");
		else
			REQUIRE(model && ck_model_count(model) > 0, &err);
		for (size_t k = 0; model && k < ck_model_count(model); k++)
			check_any_order(ck_model_tensor(model, k), &seed);
		EXPECT(!model || ck_model_finish(model, &err) == 0);
		ck_model_close(model);
		test_report(paths[i]);
	}
	return test_status();
}
