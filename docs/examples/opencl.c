/* opencl IN NAME OUT loads a tensor onto an OpenCL device as f32, doubles it there, and saves the model as safetensors.
 * libck reads into the mapped buffer and writes out of it, so the program makes no copy. Exits 77 without a device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <ck/ck.h>
#include <stdio.h>
#include <string.h>

static const char *source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";

/* A call on an object that could not be made fails too, so only some results need a check. */
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem buffer;
static float *mapped;

static int start(cl_device_id device, size_t bytes, ck_error *err)
{
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	queue = clCreateCommandQueue(context, device, 0, NULL);
	buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, NULL, NULL);
	program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	if (!queue || !buffer || clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS)
		return ck_fail(err, "cannot set up the device");
	kernel = clCreateKernel(program, "twice", NULL);
	return clSetKernelArg(kernel, 0, sizeof buffer, &buffer) == CL_SUCCESS ? 0
	                                                                       : ck_fail(err, "cannot make the kernel");
}

static int map(cl_map_flags flags, size_t bytes, ck_error *err)
{
	cl_int code;
	mapped = (float *)clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, bytes, 0, NULL, NULL, &code);
	return mapped ? 0 : ck_fail(err, "cannot map the buffer: error %d", code);
}

static cl_int unmap(void)
{
	cl_int code = mapped ? clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL) : CL_SUCCESS;
	mapped = NULL;
	return code;
}

static void stop(void)
{
	unmap();
	clFinish(queue);
	clReleaseMemObject(buffer);
	clReleaseKernel(kernel);
	clReleaseProgram(program);
	clReleaseCommandQueue(queue);
	clReleaseContext(context);
}

static int double_on(cl_device_id device, ck_model *model, const char *name, ck_error *err)
{
	size_t index = 0;
	const ck_tensor *in;
	while ((in = ck_model_tensor(model, index)) && strcmp(ck_tensor_name(in), name) != 0)
		index++;
	if (!in)
		return ck_fail(err, "there is no tensor '%s'", name);
	const size_t count = ck_tensor_elements(in), bytes = count * sizeof(float);
	if (start(device, bytes, err) < 0 || map(CL_MAP_WRITE_INVALIDATE_REGION, bytes, err) < 0 ||
	    ck_tensor_read_rows_f32(in, 0, ck_tensor_rows(in), mapped, err) < 0)
		return -1;
	if (unmap() != CL_SUCCESS ||
	    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL) != CL_SUCCESS)
		return ck_fail(err, "cannot run the kernel");
	if (map(CL_MAP_READ, bytes, err) < 0)
		return -1;
	return ck_model_replace(model, index,
	                        ck_op_borrow(model, CK_F32, ck_tensor_rank(in), ck_tensor_shape(in), mapped, err), err);
}

int main(int argc, char **argv)
{
	cl_platform_id platform;
	cl_device_id device;
	if (argc != 4)
		return 2;
	if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
	    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
		return 77;
	ck_error err;
	ck_model *model = ck_open(argv[1], &err);
	bool failed = !model || double_on(device, model, argv[2], &err) < 0 ||
	              ck_model_save(model, "safetensors", argv[3], &err) < 0;
	if (failed)
		fprintf(stderr, "%s\n", err.message);
	ck_model_close(model); /* first: it borrows the mapped buffer */
	stop();
	return failed;
}
