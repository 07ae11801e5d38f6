#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "datasets/exports/polyps.h"
#include "imaging/coco_rle.h"
#include "imaging/fill.h"
#include "imaging/polygon.h"
#include "tests/unit/pictures.h"

enum {
    CASES = 200,
    DAMAGES = 3000,
};

static void test_coco_rle_comes_back_as_its_mask(void **state)
{
    (void)state;
    Random random = {1};
    for (int i = 0; i < CASES; i++) {
        Size size = random_size(&random, 40);
        uint8_t *pixels = random_mask_pixels(&random, size);
        Mask mask = mask_from_pixels(pixels, size), decoded;
        char *counts = coco_rle_encode(&mask);
        assert_true(coco_rle_decode(counts, size, &decoded, &(Error){0}));
        assert_masks_equal(&decoded, &mask);
        mask_free(&decoded);
        mask_free(&mask);
        free(counts);
        free(pixels);
    }
}

static void test_an_exact_polygon_is_filled_to_its_region(void **state)
{
    (void)state;
    Random random = {2};
    for (int i = 0; i < CASES; i++) {
        Size size = random_size(&random, 40);
        Point centre = {random_below(&random, size.width), random_below(&random, size.height)};
        Mask disc = disc_mask(size, centre, 1 + random_below(&random, 20)), filled;
        Polygon polygon = mask_polygon(&disc, 0);
        Corner *corners = xcalloc(polygon.count, sizeof *corners);
        for (size_t j = 0; j < polygon.count; j++)
            corners[j] = (Corner){polygon.points[j].x, polygon.points[j].y};
        assert_true(fill_polygon(corners, polygon.count, size, &filled, &(Error){0}));
        assert_masks_equal(&filled, &disc);
        mask_free(&filled);
        mask_free(&disc);
        polygon_free(&polygon);
        free(corners);
    }
}

typedef bool ExportReader(Export *export, Bytes text, Error *error);

/* Each has the same three pixels in every way that its format has, with ' for ". */
static const struct {
    ExportReader *read;
    const char *text;
} EXAMPLES[] = {
    {label_studio_read,
     "[{'data':{'image':'a\\\\.jpg'},'annotations':[{'result':["
     "{'id':'1','original_width':4,'original_height':3,'value':{'brushlabels':['Polyp'],"
     "'rle':[0,0,0,48,57,27,254,19,0,159,254,112,8,255,231,0]}},"
     "{'original_width':4,'original_height':3,'value':{'points':[[25,34],[75,34],[75,66],[25,66]]}}"
     ","
     "{'original_width':4,'original_height':3,"
     "'value':{'x':37,'y':50,'radiusX':15,'radiusY':20,'rotation':10}}]}]}]"},
    {coco_read,
     "{'images':[{'id':1,'file_name':'a.jpg','width':4,'height':3}],'annotations':["
     "{'image_id':1,'category_id':1,'segmentation':{'size':[3,4],'counts':'421O3'}},"
     "{'image_id':1,'category_id':1,'segmentation':{'size':[3,4],'counts':[4,2,1,1,4]}},"
     "{'image_id':1,'category_id':1,'segmentation':[[1,1,3,1,3,2,1,2]]},"
     "{'image_id':1,'category_id':1,'bbox':[0,0,4,3]}],'categories':[{'id':1,'name':'polyp'}]}"},
    {cvat_xml_read, "<annotations><image name='a.jpg' width='4' height='3'>"
                    "<mask label='polyp' rle='0, 3, 1' left='1' top='1' width='2' height='2'/>"
                    "<polygon label='polyp' points='1,1;3,1;3,2;1,2'/>"
                    "<ellipse label='polyp' cx='1.5' cy='1.5' rx='0.6' ry='0.6' rotation='10'/>"
                    "<box label='polyp' xtl='0' ytl='0' xbr='4' ybr='3'/></image></annotations>"},
};

/* The area of all polyps, or -1 after a refusal. The text ends where its memory does. */
static int area_in(ExportReader *read, const char *text, size_t size)
{
    Arena arena = {0};
    Problems problems = {0};
    Error error = {0};
    Export export = {"export", .arena = &arena, &problems, &(Warnings){0}};
    const uint8_t *copy = arena_adopt(&arena, memcpy(xmalloc(size), text, size));
    bool ok = read(&export, (Bytes){copy, size}, &error);
    const Mask **masks = arena_alloc(&arena, export.count * sizeof *masks);
    ok = ok && export_unite_polyps(&export, NULL, masks, &error);
    assert_true(ok || *error.message);

    int area = ok && problems.count == 0 ? 0 : -1;
    for (size_t i = 0; area >= 0 && i < export.count; i++)
        area += masks[i] ? (int)mask_area(masks[i]) : 0;
    export_free(&export);
    problems_free(&problems);
    arena_free(&arena);
    return area;
}

static char *example_text(size_t index)
{
    return g_strdelimit(xstrdup(EXAMPLES[index].text), "'", '"');
}

static void test_an_export_is_read_only_if_it_is_whole(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        g_autofree char *text = example_text(i);
        assert_int_equal(area_in(EXAMPLES[i].read, text, strlen(text)), 3);
        for (size_t size = 1; size < strlen(text); size++)
            assert_int_equal(area_in(EXAMPLES[i].read, text, size), -1);
    }
}

static void test_a_damaged_export_is_read_or_refused_with_a_message(void **state)
{
    (void)state;
    static const char alphabet[] = "0123456789-.e,:;[]{}\"\\ <>/";
    Random random = {3};
    int refused = 0;
    for (int i = 0; i < DAMAGES; i++) {
        size_t example = i % COUNT_OF(EXAMPLES);
        g_autofree char *text = example_text(example);
        int size = (int)strlen(text);
        for (int changes = 1 + random_below(&random, 3); changes > 0; changes--) {
            int place = random_below(&random, size);
            while (i % 2 && !g_ascii_isdigit(text[place])) /* numbers get past the parsers */
                place = (place + 1) % size;
            text[place] = alphabet[random_below(&random, i % 2 ? 13 : sizeof alphabet)];
        }
        refused += area_in(EXAMPLES[example].read, text, size) < 0;
    }
    assert_in_range(refused, DAMAGES / 2, DAMAGES - 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_coco_rle_comes_back_as_its_mask),
        cmocka_unit_test(test_an_exact_polygon_is_filled_to_its_region),
        cmocka_unit_test(test_an_export_is_read_only_if_it_is_whole),
        cmocka_unit_test(test_a_damaged_export_is_read_or_refused_with_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
