/* Frames whose perceptual hashes are close are joined into groups, and whole groups are held
 * out. */
#include "training/split.h"

#include "base/memory.h"
#include "training/permutation.h"

enum {
    /* In bits. Frames that follow each other in a folder are often from one video, so they need
     * less evidence. */
    COPY_DISTANCE = 6,
    NEIGHBOUR_DISTANCE = 24,
};

typedef struct {
    Fingerprint fingerprint;
    size_t parent;   /* in a union-find forest */
    size_t eligible; /* at a root: the frames of its group that could be held out */
    bool has_polyp;  /* at a root: one of those does */
    bool held_out;   /* at a root */
} Member;

static size_t find_root(Member *members, size_t index)
{
    while (members[index].parent != index)
        index = members[index].parent = members[members[index].parent].parent;
    return index;
}

static Member *group_near_copies(const Example *examples, size_t count)
{
    Member *members = xcalloc(count, sizeof *members);
    for (size_t i = 0; i < count; i++) {
        members[i] = (Member){examples[i].fingerprint, .parent = i};
        for (size_t j = 0; j < i; j++) {
            int distance = fingerprint_distance(members[i].fingerprint, members[j].fingerprint);
            if (distance <= (j + 1 == i ? NEIGHBOUR_DISTANCE : COPY_DISTANCE))
                members[find_root(members, j)].parent = i;
        }
    }
    return members;
}

static bool shows_polyp(const Example *example)
{
    for (int i = 0; i < example->width * example->height; i++)
        if (pixel_channel(example->pixels[i], POLYP_CHANNEL) > 0)
            return true;
    return false;
}

/* Takes groups in a scrambled order, each if it brings the count closer to what is wanted. The
 * first has a polyp if any has: on empty masks, the best model is one that never finds anything. */
static void hold_out_groups(Member *members, size_t count, size_t wanted, size_t total)
{
    bool lacks_polyp = false;
    for (size_t i = 0; i < count; i++)
        lacks_polyp |= members[i].has_polyp;

    size_t *order = xcalloc(count, sizeof *order), held = 0;
    random_permutation(&(Random){members[0].fingerprint.look}, order, count);
    for (size_t i = 0; i < count && held < wanted; i++) {
        Member *group = &members[order[i]];
        size_t with_it = held + group->eligible;
        bool suits = lacks_polyp ? group->has_polyp : group->eligible > 0;
        if (suits && with_it <= 2 * wanted - held && 2 * with_it <= total) {
            group->held_out = true;
            held = with_it;
            lacks_polyp = false;
        }
    }
    free(order);
}

size_t split_find_eligible(const Example *examples, size_t count, bool of_depth, bool *eligible)
{
    bool pass_over_depth = false;
    for (size_t i = 0; i < count; i++)
        pass_over_depth |= has_own_mask(&examples[i]) && !has_own_depth(&examples[i]);

    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        bool has_depth = has_own_depth(&examples[i]);
        eligible[i] =
            of_depth ? has_depth : has_own_mask(&examples[i]) && !(pass_over_depth && has_depth);
        total += eligible[i];
    }
    return total;
}

void split_choose(const Example *examples, size_t count, bool of_depth, double share,
                  bool *held_out)
{
    size_t total = split_find_eligible(examples, count, of_depth, held_out);
    Member *members = group_near_copies(examples, count);
    for (size_t i = 0; i < count; i++) {
        Member *group = &members[find_root(members, i)];
        group->eligible += held_out[i];
        group->has_polyp |= held_out[i] && shows_polyp(&examples[i]);
    }

    hold_out_groups(members, count, (size_t)lround(share * (double)total), total);
    for (size_t i = 0; i < count; i++)
        held_out[i] = held_out[i] && members[find_root(members, i)].held_out;
    free(members);
}
