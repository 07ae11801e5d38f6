#include "datasets/render/sensor.h"

enum {
    TONE_STEPS = 2048,
    NOMINAL_SIZE = 256, /* blurs are in pixels of a frame this large */
    MAX_BLUR_TAPS = 64,
};

static const float BRIGHTEST = 4; /* times white: the end of the tone curve */
static const Vector LUMA = {0.4f, 0.5f, 0.1f};

/* A Gaussian along one direction. */
static void smear(const Vector *from, Vector *to, int size, Vector direction, float sigma)
{
    int reach = min_int((int)(2 * sigma) + 1, MAX_BLUR_TAPS / 2 - 1), count = 2 * reach + 1;
    struct {
        int x, y;
        float weight;
    } taps[MAX_BLUR_TAPS];
    float total = 0;
    for (int i = 0; i < count; i++) {
        float step = (float)(i - reach);
        taps[i].x = (int)lroundf(step * direction[0]);
        taps[i].y = (int)lroundf(step * direction[1]);
        total += taps[i].weight = expf(-0.5f * square(step / sigma));
    }
    for (int y = 0; y < size; y++) {
        Vector *out = &to[y * size];
        for (int x = 0; x < size; x++)
            out[x] = (Vector){0};
        for (int i = 0; i < count; i++) {
            const Vector *row = &from[clamp_int(y + taps[i].y, 0, size - 1) * size];
            float weight = taps[i].weight / total;
            for (int x = 0; x < size; x++)
                out[x] += weight * row[clamp_int(x + taps[i].x, 0, size - 1)];
        }
    }
}

/* The lens is never quite in focus, and sometimes it is moving. */
static void blur(Vector *light, Vector *scratch, int size, Random *random)
{
    float scale = (float)size / NOMINAL_SIZE;
    float focus = scale * (0.52f + random_sometimes(random, 0.3f, 0, 0.55f));
    float motion = scale * random_sometimes(random, 0.1f, 0.6f, 2.2f);
    Vector direction = motion > 0 ? heading(random_angle(random)) : heading(0);
    smear(light, scratch, size, direction, focus + motion);
    smear(scratch, light, size, (Vector){-direction[1], direction[0]}, focus);
}

/* Squared, from 0 in the middle of the frame to 1 in its corners. */
static float eccentricity(int x, int y, int size)
{
    return 2 * (square((float)x / (float)size - 0.5f) + square((float)y / (float)size - 0.5f));
}

/* The gain that brings the frame to `target`. Metering favours the middle, and weighs the bright
 * parts by `peak`. */
static float exposure(const Vector *light, int size, float target, float peak)
{
    double roots = 0, plain = 0, weights = 0;
    for (int y = 0; y < size; y += 2) {
        for (int x = 0; x < size; x += 2) {
            float weight = 1 - eccentricity(x, y, size), luma = dot(light[y * size + x], LUMA);
            roots += weight * sqrtf(luma);
            plain += weight * luma;
            weights += weight;
        }
    }
    return target / mix(square((float)(roots / weights)), (float)(plain / weights), peak);
}

/* Indexed by the square root of the light, so that the shadows get their share of the steps. */
static void choose_tones(float tones[TONE_STEPS], Random *random)
{
    float gamma = random_uniform(random, 1.5f, 2.15f), shoulder = random_uniform(random, 2, 5);
    float black = random_uniform(random, -0.07f, 0.02f);
    for (int i = 0; i < TONE_STEPS; i++) {
        float light = BRIGHTEST * square((float)i / (TONE_STEPS - 1));
        float compressed = light / powf(1 + powf(light, shoulder), 1 / shoulder);
        tones[i] = 255 * mix(black, 1.02f, powf(compressed, 1 / gamma));
    }
}

static Vector choose_balance(Random *random)
{
    float warmth = random_uniform(random, -0.17f, 0.24f),
          green = random_uniform(random, -0.07f, 0.12f);
    green += random_sometimes(random, 0.1f, 0.1f, 0.3f);
    return (Vector){1, expf(green), expf(green - 1.3f * warmth)};
}

static void expose(Vector *light, int size, Random *random)
{
    float tones[TONE_STEPS];
    choose_tones(tones, random);
    float target = random_uniform(random, 0.17f, 0.47f);
    Vector gain = choose_balance(random);
    gain *= exposure(light, size, target, random_uniform(random, 0, 0.8f)) / BRIGHTEST;
    float vignette = random_uniform(random, 0, 0.55f);
    float glare = target * random_sometimes(random, 0.5f, 0, 0.035f) / BRIGHTEST;
    float spill = random_uniform(random, 0.05f, 0.4f);
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            Vector *pixel = &light[y * size + x];
            Vector exposed = *pixel * gain * (1 - vignette * eccentricity(x, y, size)) + glare;
            /* Red fills up first and spills into the others, so what is too bright turns white. */
            exposed += spill * max_float(exposed[0] - 1 / BRIGHTEST, 0);
            for (int channel = 0; channel < 3; channel++) {
                float root = sqrtf(clamp_float(exposed[channel], 0, 1));
                (*pixel)[channel] = tones[(int)(root * (TONE_STEPS - 1))];
            }
        }
    }
}

static Vector neighbours_mean(const Vector *picture, int size, int x, int y)
{
    const Vector *here = &picture[y * size + x];
    return (here[x > 0 ? -1 : 0] + here[x + 1 < size ? 1 : 0] + here[y > 0 ? -size : 0] +
            here[y + 1 < size ? size : 0]) /
           4;
}

void sensor_develop(Vector *light, int size, uint8_t *rgb, Random *random, Arena *arena)
{
    blur(light, arena_alloc(arena, sizeof *light * size * size), size, random);
    expose(light, size, random);

    float sharpening = random_sometimes(random, 0.65f, 0.3f, 1.6f);
    float grain = random_scale(random, 0.5f, 2.6f);
    Random noise = {random_next(random)};
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            Vector pixel = light[y * size + x], speckle = random_vector(&noise, grain);
            pixel += sharpening * dot(pixel - neighbours_mean(light, size, x, y), LUMA);
            pixel += 0.5f * speckle + speckle[3];
            for (int channel = 0; channel < 3; channel++)
                *rgb++ = (uint8_t)clamp_float(pixel[channel] + 0.5f, 0, 255);
        }
    }
}
