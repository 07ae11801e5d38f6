/* A block is a square of threads with two jobs. While it scans, a row is a channel and a column a
 * state. While it loads and stores, a row is a pixel of the leg, and a column a channel or a
 * coupling. Shared memory takes values from one view to the other. */
#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/scan.h"

enum {
    PITCH = SIDE + 1, /* of the rows of terms, which keeps a column's out of one bank */
    TERMS = SIDE * SIDE * PITCH,
};

/* Each is [pixel, column]. Past the last pixel or channel, s is 0, and so nothing changes. */
typedef struct {
    float s[BLOCK], sx[BLOCK], b[BLOCK], c[BLOCK], dy[BLOCK];
} Leg;

/* What a thread loaded. */
typedef struct {
    int pixel;  /* within the frame; -1 past the route's end */
    int offset; /* in x; -1 if there is no such pixel or channel */
    float x, step;
} Loaded;

DEVICE int row(void)
{
    return (int)(threadIdx.x / SIDE);
}

DEVICE int column(void)
{
    return (int)(threadIdx.x % SIDE);
}

DEVICE int frame_of(const ScanArguments *args)
{
    return (int)blockIdx.x / args->strips;
}

DEVICE int first_channel(const ScanArguments *args)
{
    return (int)blockIdx.x % args->strips * SIDE;
}

DEVICE float own_rate(const ScanArguments *args)
{
    int channel = first_channel(args) + row();
    if (channel >= args->channels)
        return 0;
    return -expf(load_one(args->log_rates, column() * args->channels + channel));
}

DEVICE Loaded load_leg(const ScanArguments *args, int number, Leg *leg)
{
    int t = number * SIDE + row(), channel = first_channel(args) + column();
    Loaded own = {-1, -1, 0, 0};
    float s = 0, b = 0, c = 0, dy = 0;
    if (t < args->length) {
        own.pixel = ON_CARD(args->route)[t];
        int pixel = frame_of(args) * args->length + own.pixel;
        b = load_one(args->couplings, pixel * SCAN_COUPLINGS + column());
        c = load_one(args->couplings, pixel * SCAN_COUPLINGS + SCAN_STATES + column());
        own.offset = channel < args->channels ? pixel * args->channels + channel : -1;
    }
    if (own.offset >= 0) {
        own.x = load_one(args->x, own.offset);
        own.step = load_one(args->steps, own.offset);
        dy = args->dy.data ? load_one(args->dy, own.offset) : 0;
        s = softplus(own.step);
    }
    __syncthreads(); /* the leg before is done with */
    leg->s[threadIdx.x] = s;
    leg->sx[threadIdx.x] = s * own.x;
    leg->b[threadIdx.x] = b;
    leg->c[threadIdx.x] = c;
    leg->dy[threadIdx.x] = dy;
    __syncthreads();
    return own;
}

DEVICE float of_channel(const float *values, int t)
{
    return values[t * SIDE + row()];
}

DEVICE float of_state(const float *values, int t)
{
    return values[t * SIDE + column()];
}

/* From h[0], the state before the leg, to the state after each of its pixels. */
DEVICE void scan_leg(const Leg *leg, float rate, float h[SIDE + 1])
{
    UNROLLED
    for (int t = 0; t < SIDE; t++) {
        float a = expf(of_channel(leg->s, t) * rate);
        h[t + 1] = a * h[t] + of_channel(leg->sx, t) * of_state(leg->b, t);
    }
}

typedef enum {
    OVER_STATES,
    OVER_STRIP, /* the block's channels */
} SumAxis;

/* Takes a term for each pixel from each scanning thread, and gives each storing thread its sum. */
DEVICE float sum_terms(float *shared, const float terms[SIDE], SumAxis axis)
{
    UNROLLED
    for (int t = 0; t < SIDE; t++)
        shared[(t * SIDE + row()) * PITCH + column()] = terms[t];
    __syncthreads();
    const float *pixel = shared + row() * SIDE * PITCH;
    float sum = 0;
    UNROLLED
    for (int i = 0; i < SIDE; i++)
        sum += pixel[axis == OVER_STATES ? column() * PITCH + i : i * PITCH + column()];
    __syncthreads();
    return sum;
}

KERNEL(scan_kernel)
{
    SHARED(Leg, leg, 1);
    SHARED(float, shared, TERMS);
    float rate = own_rate(&args), h[SIDE + 1] = {0}, terms[SIDE];
    for (int number = 0; number < args.legs; number++) {
        Loaded own = load_leg(&args, number, leg);
        scan_leg(leg, rate, h);
        h[0] = h[SIDE];
        UNROLLED
        for (int t = 0; t < SIDE; t++)
            terms[t] = h[t + 1] * of_state(leg->c, t);
        float y = sum_terms(shared, terms, OVER_STATES);
        if (own.offset >= 0)
            sink_put(args.sink, own.offset, 1, splat(y));
    }
}

/* In the gradient, whose layout inference/ops/scan.c gives. */
DEVICE int gradient_row(const ScanArguments *args, int frame, int number)
{
    return (frame * (args->length + SCAN_STATES) + number) * (2 * args->channels + SCAN_COUPLINGS);
}

typedef struct {
    float rate;
    float carried; /* a g, from the pixel after */
    float of_rate;
} Return;

DEVICE void walk_leg_back(const ScanArguments *args, const Leg *leg, Loaded own,
                          const float h[SIDE + 1], Return *back, float *shared)
{
    float fed[SIDE], faded[SIDE], of_b[SIDE], of_c[SIDE];
    UNROLLED
    for (int t = SIDE - 1; t >= 0; t--) {
        float s = of_channel(leg->s, t), dy = of_channel(leg->dy, t);
        float g = dy * of_state(leg->c, t) + back->carried;
        back->carried = g * expf(s * back->rate);
        fed[t] = g * of_state(leg->b, t);
        faded[t] = back->carried * h[t] * back->rate;
        back->of_rate += faded[t] * s;
        of_b[t] = g * of_channel(leg->sx, t);
        of_c[t] = dy * h[t + 1];
    }
    float all_fed = sum_terms(shared, fed, OVER_STATES);
    float ds = own.x * all_fed + sum_terms(shared, faded, OVER_STATES);
    float db = sum_terms(shared, of_b, OVER_STRIP), dc = sum_terms(shared, of_c, OVER_STRIP);
    if (own.pixel >= 0) {
        size_t pixel = (size_t)blockIdx.x * args->length + own.pixel;
        float *shares = ON_CARD(args->shares) + pixel * SCAN_COUPLINGS;
        shares[column()] = db;
        shares[SCAN_STATES + column()] = dc;
    }
    if (own.offset >= 0) {
        int dx = gradient_row(args, frame_of(args), own.pixel) + first_channel(args) + column();
        store_one(args->sink.out, dx, leg->s[threadIdx.x] * all_fed);
        store_one(args->sink.out, dx + args->channels, ds * sigmoid(own.step));
    }
}

/* The way there notes the states before each leg, and the way back scans each leg again. */
KERNEL(scan_gradient_kernel)
{
    SHARED(Leg, leg, 1);
    SHARED(float, shared, TERMS);
    float *starts = ON_CARD(args.starts) + (size_t)blockIdx.x * args.legs * BLOCK + threadIdx.x;
    float h[SIDE + 1] = {0};
    Return back = {own_rate(&args), 0, 0};
    for (int number = 0; number < args.legs; number++) {
        starts[number * BLOCK] = h[0];
        load_leg(&args, number, leg);
        scan_leg(leg, back.rate, h);
        h[0] = h[SIDE];
    }
    for (int number = args.legs - 1; number >= 0; number--) {
        h[0] = starts[number * BLOCK];
        Loaded own = load_leg(&args, number, leg);
        scan_leg(leg, back.rate, h);
        walk_leg_back(&args, leg, own, h, &back, shared);
    }
    int channel = first_channel(&args) + row();
    if (channel < args.channels) {
        int first = gradient_row(&args, frame_of(&args), args.length + column());
        store_one(args.sink.out, first + channel, back.of_rate);
    }
}

KERNEL(scan_finish_kernel)
{
    int sums = args.length * SCAN_COUPLINGS, blank = args.channels + SCAN_COUPLINGS;
    int frame = thread_number() / (sums + SCAN_STATES * blank);
    int i = thread_number() % (sums + SCAN_STATES * blank);
    if (frame >= args.frames)
        return;
    if (i >= sums) {
        int first = gradient_row(&args, frame, args.length + (i - sums) / blank) + args.channels;
        store_one(args.sink.out, first + (i - sums) % blank, 0);
        return;
    }
    float sum = 0;
    for (int strip = 0; strip < args.strips; strip++)
        sum += ON_CARD(args.shares)[(size_t)(frame * args.strips + strip) * sums + i];
    int first = gradient_row(&args, frame, i / SCAN_COUPLINGS) + 2 * args.channels;
    store_one(args.sink.out, first + i % SCAN_COUPLINGS, sum);
}
