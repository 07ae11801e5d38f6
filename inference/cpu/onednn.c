#include "inference/cpu/onednn.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>
#include <pthread.h>
#include <string.h>

#include "base/numbers.h"

struct OneDnnConvolution {
    dnnl_primitive_desc_t description, packing_description;
    dnnl_primitive_t primitive, packing;
};

/* We ask only for what is valid and available, so a failure is our bug, or a lack of memory. */
static void check(dnnl_status_t status)
{
    if (status != dnnl_success) {
        fprintf(stderr, "polypd: oneDNN failed: %s\n", dnnl_status2str(status));
        abort();
    }
}

static dnnl_engine_t engine;

static void create_engine(void)
{
    check(dnnl_engine_create(&engine, dnnl_cpu, 0));
}

/* oneDNN takes the size of its team from the calling thread. Our own loops state theirs. */
static void enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_engine);
    omp_set_num_threads(1);
}

/* The two versions differ in how a tensor and a convolution are described, and in nothing else that
 * we use. */
#if DNNL_VERSION_MAJOR >= 3

typedef dnnl_memory_desc_t Form;
typedef const_dnnl_memory_desc_t ConstForm;

static Form form_create(const dnnl_dims_t sizes, dnnl_data_type_t type, dnnl_format_tag_t order)
{
    Form form;
    check(dnnl_memory_desc_create_with_tag(&form, 4, sizes, type, order));
    return form;
}

static void form_free(Form form)
{
    dnnl_memory_desc_destroy(form);
}

static dnnl_status_t describe_forms(dnnl_primitive_desc_t *description, Form input, Form weights,
                                    Form output, const dnnl_dims_t strides,
                                    dnnl_primitive_attr_t attributes)
{
    const dnnl_dims_t none = {0};
    return dnnl_convolution_forward_primitive_desc_create(
        description, engine, dnnl_forward_inference, dnnl_convolution_direct, input, weights, NULL,
        output, strides, none, none, none, attributes);
}

#else

typedef dnnl_memory_desc_t *Form;
typedef const dnnl_memory_desc_t *ConstForm;

static Form form_create(const dnnl_dims_t sizes, dnnl_data_type_t type, dnnl_format_tag_t order)
{
    Form form = xmalloc(sizeof *form);
    check(dnnl_memory_desc_init_by_tag(form, 4, sizes, type, order));
    return form;
}

static void form_free(Form form)
{
    free(form);
}

static dnnl_status_t describe_forms(dnnl_primitive_desc_t *description, Form input, Form weights,
                                    Form output, const dnnl_dims_t strides,
                                    dnnl_primitive_attr_t attributes)
{
    const dnnl_dims_t none = {0};
    dnnl_convolution_desc_t operation;
    check(dnnl_convolution_forward_desc_init(&operation, dnnl_forward_inference,
                                             dnnl_convolution_direct, input, weights, NULL, output,
                                             strides, none, none));
    return dnnl_primitive_desc_create(description, &operation, attributes, engine, NULL);
}

#endif

static Form frame_form(Shape shape, dnnl_data_type_t type)
{
    return form_create((dnnl_dims_t){shape.n, shape.c, shape.h, shape.w}, type, dnnl_nhwc);
}

static Form weights_form(Shape shape, dnnl_data_type_t type, dnnl_format_tag_t order)
{
    return form_create((dnnl_dims_t){shape.c, shape.w, shape.n, shape.h}, type, order);
}

/* Without this, scratch memory would belong to the thread that made the kernel. */
static dnnl_primitive_attr_t attributes_create(void)
{
    dnnl_primitive_attr_t attributes;
    check(dnnl_primitive_attr_create(&attributes));
    check(dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user));
    return attributes;
}

/* NULL if oneDNN cannot do it at all. */
static dnnl_primitive_desc_t describe(const Convolution *geometry, bool bf16)
{
    enter();
    dnnl_data_type_t type = bf16 ? dnnl_bf16 : dnnl_f32;
    Form input = frame_form(geometry->input, type), output = frame_form(geometry->output, dnnl_f32);
    Form weights = weights_form(geometry->weights, type, dnnl_format_tag_any);
    dnnl_primitive_attr_t attributes = attributes_create();
    dnnl_primitive_desc_t description;
    dnnl_status_t status =
        describe_forms(&description, input, weights, output,
                       (dnnl_dims_t){geometry->stride, geometry->stride}, attributes);
    dnnl_primitive_attr_destroy(attributes);
    form_free(input);
    form_free(weights);
    form_free(output);
    return status == dnnl_success ? description : NULL;
}

bool onednn_is_tuned_for(const Convolution *geometry, bool bf16)
{
    dnnl_primitive_desc_t description = describe(geometry, bf16);
    if (!description)
        return false;
    const char *kernel;
    check(dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, &kernel));
    bool tuned = strncmp(kernel, "jit", 3) == 0 || strncmp(kernel, "brg", 3) == 0;
    dnnl_primitive_desc_destroy(description);
    return tuned;
}

static ConstForm form_of(const_dnnl_primitive_desc_t description, int argument)
{
    return dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, argument);
}

OneDnnConvolution *onednn_create(const Convolution *geometry, bool bf16)
{
    OneDnnConvolution *convolution = xmalloc(sizeof *convolution);
    convolution->description = describe(geometry, bf16);
    check(dnnl_primitive_create(&convolution->primitive, convolution->description));

    Form plain = weights_form(geometry->weights, dnnl_f32, dnnl_hwio);
    ConstForm packed = form_of(convolution->description, DNNL_ARG_WEIGHTS);
    check(dnnl_reorder_primitive_desc_create(&convolution->packing_description, plain, engine,
                                             packed, engine, NULL));
    check(dnnl_primitive_create(&convolution->packing, convolution->packing_description));
    form_free(plain);
    return convolution;
}

void onednn_free(OneDnnConvolution *convolution)
{
    dnnl_primitive_destroy(convolution->primitive);
    dnnl_primitive_destroy(convolution->packing);
    dnnl_primitive_desc_destroy(convolution->description);
    dnnl_primitive_desc_destroy(convolution->packing_description);
    free(convolution);
}

static size_t size_of(const OneDnnConvolution *convolution, int argument)
{
    size_t bytes = dnnl_memory_desc_get_size(form_of(convolution->description, argument));
    return round_up(bytes, CACHE_LINE) / sizeof(float);
}

size_t onednn_packed_size(const OneDnnConvolution *convolution)
{
    return size_of(convolution, DNNL_ARG_WEIGHTS);
}

size_t onednn_scratch_size(const OneDnnConvolution *convolution)
{
    return size_of(convolution, DNNL_ARG_SCRATCHPAD);
}

typedef struct {
    int role;
    const void *address;
} Argument;

enum {
    MAX_ARGUMENTS = 4
};

static void execute(dnnl_primitive_t primitive, const_dnnl_primitive_desc_t description,
                    const Argument arguments[], int count)
{
    enter();
    dnnl_exec_arg_t bound[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        bound[i].arg = arguments[i].role;
        check(dnnl_memory_create(&bound[i].memory, form_of(description, arguments[i].role), engine,
                                 (void *)arguments[i].address));
    }
    dnnl_stream_t stream;
    check(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    check(dnnl_primitive_execute(primitive, stream, count, bound));
    check(dnnl_stream_wait(stream));
    dnnl_stream_destroy(stream);
    for (int i = 0; i < count; i++)
        dnnl_memory_destroy(bound[i].memory);
}

void onednn_pack(const OneDnnConvolution *convolution, const float *weights, float *packed)
{
    const Argument arguments[] = {{DNNL_ARG_FROM, weights}, {DNNL_ARG_TO, packed}};
    execute(convolution->packing, convolution->packing_description, arguments, COUNT_OF(arguments));
}

void onednn_convolve(const OneDnnConvolution *convolution, const void *input, const float *packed,
                     float *output, float *scratch)
{
    const Argument arguments[] = {
        {DNNL_ARG_SRC, input},
        {DNNL_ARG_WEIGHTS, packed},
        {DNNL_ARG_DST, output},
        {DNNL_ARG_SCRATCHPAD, scratch},
    };
    execute(convolution->primitive, convolution->description, arguments, COUNT_OF(arguments));
}

void onednn_limit_to_avx2(void)
{
    dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
}
