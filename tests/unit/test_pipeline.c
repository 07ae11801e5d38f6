/* From logits made by hand to polyps and maps, and the whole way with an untrained model. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/threads.h"
#include "imaging/png.h"
#include "pipeline/maps.h"
#include "pipeline/polyps.h"
#include "pipeline/probability.h"
#include "pipeline/segmenter.h"
#include "tests/unit/pictures.h"

static double sigmoid(double logit)
{
    return 1 / (1 + exp(-logit));
}

static void test_probabilities_are_accurate_at_any_logit(void **state)
{
    (void)state;
    float logits[4003] = {INFINITY, -INFINITY}, values[COUNT_OF(logits)];
    for (int i = 2; i < (int)COUNT_OF(logits); i++)
        logits[i] = powf((i - 2002) / 400.f, 3);
    memcpy(values, logits, sizeof logits);
    logits_to_probabilities(values, COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(logits); i++)
        assert_true(fabs(values[i] - sigmoid(logits[i])) < 1e-6);
    assert_true(probability_to_logit(0.5f) == 0);
}

/* The logits are not enlarged, and their view lies at (10, 20). */
static Segmentation find_in(const Map *logits, float threshold, size_t min_area)
{
    Segmentation result = {{100, 100}, {10, 20, logits->size.width, logits->size.height}};
    Enlargement same = enlargement_create(logits, logits->size);
    polyps_find(&same, threshold, min_area, &result);
    enlargement_free(&same);
    return result;
}

static size_t count_polyps(const Map *logits, float threshold, size_t min_area)
{
    Segmentation result = find_in(logits, threshold, min_area);
    size_t count = result.polyp_count;
    segmentation_free(&result);
    return count;
}

static void test_polyps_of_a_worked_example(void **state)
{
    (void)state;
    float values[3][5] = {{1, 2, -9, -9, -9}, {-9, 0, 1, -9, 4}, {-9, -9, -9, -9, 3}};
    Map logits = {{5, 3}, values[0]};
    Segmentation result = find_in(&logits, 0.5f, 0);
    assert_int_equal(result.polyp_count, 2);
    const Polyp *best = &result.polyps[0], *other = &result.polyps[1];
    assert_memory_equal(&best->box, (&(Rect){14, 21, 1, 2}), sizeof(Rect));
    assert_memory_equal(&other->box, (&(Rect){10, 20, 3, 2}), sizeof(Rect));
    assert_true(best->area == 2 && other->area == 3 && mask_area(&result.mask) == 5);
    assert_true(fabs(best->score - (sigmoid(4) + sigmoid(3)) / 2) < 1e-5);
    assert_true(fabs(other->score - (2 * sigmoid(1) + sigmoid(2)) / 3) < 1e-5);
    segmentation_free(&result);

    assert_int_equal(count_polyps(&logits, 0.5f, 3), 1);
    assert_int_equal(count_polyps(&logits, 0.5f, 4), 0);
    assert_int_equal(count_polyps(&logits, 0.9f, 0), 1);
    assert_int_equal(count_polyps(&logits, 0, 15), 1);
    assert_int_equal(count_polyps(&logits, 1, 0), 0);
}

static void test_too_many_regions_keep_the_largest_and_say_so(void **state)
{
    (void)state;
    enum {
        SIDE = 40
    };
    float values[SIDE * SIDE];
    for (int at = 0; at < SIDE * SIDE; at++)
        values[at] = at % 2 == 0 && at / SIDE % 2 == 0 ? 5 : -5;
    values[SIDE * SIDE - 1] = 1;
    Segmentation result = find_in(&(Map){{SIDE, SIDE}, values}, 0.5f, 0);
    assert_int_equal(result.polyp_count, MAX_POLYPS);
    assert_int_equal(result.polyps[MAX_POLYPS - 1].area, 2);
    assert_int_equal(mask_area(&result.mask), MAX_POLYPS + 1);
    assert_non_null(strstr(result.warnings.messages[0], "400 regions"));
    segmentation_free(&result);
}

static void test_maps_fill_the_view_and_are_zero_around_it(void **state)
{
    (void)state;
    Size size = {5, 2};
    Rect view = {1, 1, 3, 1};
    uint16_t *depth = depth_map(&(Map){{3, 1}, (float[]){1e-9f, 2, 10}}, size, view);
    assert_memory_equal(depth, ((uint16_t[10]){[6] = 1, 13107, 65535}), 10 * sizeof *depth);
    free(depth);

    Enlargement logits =
        enlargement_create(&(Map){{3, 1}, (float[]){0, 1e-3f, 9}}, rect_size(view));
    uint8_t *probability = probability_map(&logits, size, view);
    assert_memory_equal(probability, ((uint8_t[10]){[6] = 127, 128, 255}), 10);
    free(probability);
    enlargement_free(&logits);
}

static Model *model;
static Segmenter *segmenter;

static int open_model(void **state)
{
    (void)state;
    Device device;
    Error error;
    assert_true(device_open(&device, "cpu", PRECISION_FP32, 2, &error));
    model = model_create(architecture_find("polyp-fast", &error), 64, 1);
    segmenter = segmenter_for_service(model, &device, 1, &error);
    return 0;
}

static int close_model(void **state)
{
    (void)state;
    segmenter_free(segmenter);
    model_free(model);
    return 0;
}

/* Tissue beside a black border, in a JPEG that is large enough to be decoded smaller. */
static Buffer bordered_frame(void)
{
    Image image = tissue_image((Size){400, 288});
    for (int y = 0; y < image.size.height; y++)
        memset(image_row(&image, y), 0, 96 * RGB);
    Buffer file = picture_save(picture_of_image(&image), ".jpg[Q=95]");
    image_free(&image);
    return file;
}

static Segmentation segment(const Buffer *file, SegmentOptions options)
{
    Segmentation result;
    Error error;
    if (!segmenter_run(segmenter, buffer_bytes(file), &options, &result, &error))
        fail_msg("%s", error.message);
    return result;
}

/* An untrained model's probabilities lie close together, so this finds a threshold among them. */
static SegmentOptions options_that_divide(const Buffer *file)
{
    SegmentOptions options = SEGMENT_DEFAULTS;
    for (int halvings = 2; halvings < 24; halvings++) {
        Segmentation result = segment(file, options);
        double share = (double)mask_area(&result.mask) / size_pixels(result.size);
        segmentation_free(&result);
        if (share > 0.1 && share < 0.6)
            return options;
        options.threshold += ldexpf(share > 0.1 ? 1 : -1, -halvings);
    }
    fail_msg("the model says the same of every pixel");
    return options;
}

static void test_extras_cover_the_frame_and_do_not_change_the_mask(void **state)
{
    (void)state;
    Buffer file = bordered_frame(), truth = {0};
    SegmentOptions options = options_that_divide(&file);
    Segmentation plain = segment(&file, options);
    assert_true(!plain.scored && !plain.probability && !plain.depth && !plain.overlay.pixels);
    assert_in_range(plain.field_of_view.x, 88, 96);

    png_encode_mask(&plain.mask, &truth);
    options.ground_truth = buffer_bytes(&truth);
    options.foreground = (Foreground){FOREGROUND_VALUE, 255};
    options.wanted = WANT_DEPTH | WANT_PROBABILITY | WANT_OVERLAY;
    Segmentation full = segment(&file, options);
    assert_masks_equal(&full.mask, &plain.mask);
    assert_true(full.scored && full.scores.dice == 1 && full.scores.tp > 0);
    assert_true(size_equal(full.overlay.size, full.size));
    assert_true(mask_box(&full.mask).x >= full.field_of_view.x);
    for (size_t at = 0; at < size_pixels(full.size); at++)
        assert_int_equal(full.depth[at] > 0, (int)(at % full.size.width) >= full.field_of_view.x);

    segmentation_free(&plain);
    segmentation_free(&full);
    buffer_free(&truth);
    buffer_free(&file);
}

typedef struct {
    Buffer file;
    SegmentOptions options;
    Segmentation results[24];
} Crowd;

static void segment_in_crowd(void *context, size_t index, int thread)
{
    (void)thread;
    Crowd *crowd = context;
    segmenter_run(segmenter, buffer_bytes(&crowd->file), &crowd->options, &crowd->results[index],
                  &(Error){0});
}

static void test_a_frame_gets_the_same_mask_alone_and_in_a_crowd(void **state)
{
    (void)state;
    Crowd crowd = {bordered_frame()};
    crowd.options = options_that_divide(&crowd.file);
    parallel_for(4, COUNT_OF(crowd.results), segment_in_crowd, &crowd);
    crowd.options.alone = true;
    Segmentation alone = segment(&crowd.file, crowd.options);
    Scores scores;
    assert_true(mask_score(&alone.mask, &crowd.results[0].mask, &scores, &(Error){0}));
    assert_true(scores.dice > 0.99);
    for (size_t i = COUNT_OF(crowd.results); i-- > 0;) {
        assert_masks_equal(&crowd.results[i].mask, &crowd.results[0].mask);
        segmentation_free(&crowd.results[i]);
    }
    segmentation_free(&alone);
    buffer_free(&crowd.file);
}

static void test_a_flat_frame_is_empty_at_any_threshold(void **state)
{
    (void)state;
    const Size sizes[] = {{1, 1}, {200, 1}, {120, 90}};
    for (int i = 0; i < (int)COUNT_OF(sizes); i++) {
        Image image = image_create(sizes[i]);
        memset(image.pixels, 127 * i, size_pixels(image.size) * RGB);
        Buffer file = picture_save(picture_of_image(&image), ".png");
        SegmentOptions options = {0, .max_pixels = DEFAULT_MAX_PIXELS, .wanted = WANT_PROBABILITY};
        Segmentation result = segment(&file, options);
        assert_masks_equal(&result.mask, &(Mask){image.size});
        assert_true(result.polyp_count == 0 && result.probability[0] == 0);
        assert_int_equal(result.warnings.count, 1);
        segmentation_free(&result);
        buffer_free(&file);
        image_free(&image);
    }
}

static void assert_fails(Bytes file, SegmentOptions options, ErrorKind kind, const char *words)
{
    Segmentation result;
    Error error;
    assert_false(segmenter_run(segmenter, file, &options, &result, &error));
    assert_int_equal(error.kind, kind);
    assert_non_null(strstr(error.message, words));
    assert_int_equal(result.size.width, 0);
}

static void test_a_failure_names_the_file_or_option_at_fault(void **state)
{
    (void)state;
    Buffer file = bordered_frame(), truth = {0};
    SegmentOptions options = SEGMENT_DEFAULTS;
    assert_fails((Bytes){file.data, file.size / 2}, options, ERROR_INVALID, "truncated");
    png_encode_mask(&(Mask){{288, 400}}, &truth);
    options.ground_truth = buffer_bytes(&truth);
    assert_fails(buffer_bytes(&file), options, ERROR_INVALID,
                 "ground truth: the mask is 288x400 but the image is 400x288");
    options.threshold = NAN;
    assert_fails(buffer_bytes(&file), options, ERROR_USAGE, "threshold");
    buffer_free(&truth);
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_probabilities_are_accurate_at_any_logit),
        cmocka_unit_test(test_polyps_of_a_worked_example),
        cmocka_unit_test(test_too_many_regions_keep_the_largest_and_say_so),
        cmocka_unit_test(test_maps_fill_the_view_and_are_zero_around_it),
        cmocka_unit_test(test_extras_cover_the_frame_and_do_not_change_the_mask),
        cmocka_unit_test(test_a_frame_gets_the_same_mask_alone_and_in_a_crowd),
        cmocka_unit_test(test_a_flat_frame_is_empty_at_any_threshold),
        cmocka_unit_test(test_a_failure_names_the_file_or_option_at_fault),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
