#include "models/published_names.h"

#include <glib.h>
#include <string.h>

#include "models/net.h"

/* Replaces a piece of a name. A '#' is one of the four levels: ours count from 0, and theirs from
 * `first`, up or down. A table is applied in order, and ends in {0}. */
struct Renaming {
    const char *ours, *theirs;
    int first;
    bool downwards;
};

static const Renaming plain[] = {{TRUNK_SCOPE ".", ""}, {0}};

static const Renaming timm_pvt[] = {
    {TRUNK_SCOPE ".", ""},
    {"stages.0.downsample.", "patch_embed."},
    {0},
};

static const Renaming original_pvt[] = {
    {TRUNK_SCOPE ".", ""},
    {"stages.#.downsample.", "patch_embed#.", 1},
    {"stages.#.blocks.", "block#.", 1},
    {"stages.#.norm.", "norm#.", 1},
    {".dwconv.", ".dwconv.dwconv."},
    {0},
};

static const Renaming vmamba[] = {
    {TRUNK_SCOPE ".", ""},
    {".x_proj.weight", ".x_proj_weight"},
    {".dt_projs.weight", ".dt_projs_weight"},
    {0},
};

static const Renaming depth_anything[] = {
    {TRUNK_SCOPE ".", "backbone."},
    {"neck.#.projection.", "neck.reassemble_stage.layers.#.projection."},
    {"neck.#.resize.", "neck.reassemble_stage.layers.#.resize."},
    {"neck.#.conv.", "neck.convs.#."},
    {"neck.#.", "neck.fusion_stage.layers.#.", 3, .downwards = true},
    {".unit", ".residual_layer"},
    {".out.", ".projection."},
    {0},
};

static const Renaming vggt[] = {
    {TRUNK_SCOPE ".", "aggregator."},
    {".embeddings.", "."},
    {".patch_embeddings.projection.", ".patch_embed.proj."},
    {".position_embeddings", ".pos_embed"},
    {".layernorm.", ".norm."},
    {".encoder.layer.", ".blocks."},
    {".attention.attention.", ".attn."},
    {".attention.output.dense.", ".attn.proj."},
    {".attention.", ".attn."},
    {".layer_scale", ".ls"},
    {".lambda1", ".gamma"},
    {"head.conv1.", "depth_head.scratch.output_conv1."},
    {"head.conv2.", "depth_head.scratch.output_conv2.0."},
    {"head.conv3.", "depth_head.scratch.output_conv2.2."},
    {"neck.norm.", "depth_head.norm."},
    {"neck.#.projection.", "depth_head.projects.#."},
    {"neck.#.resize.", "depth_head.resize_layers.#."},
    {"neck.#.conv.", "depth_head.scratch.layer#_rn.", 1},
    {"neck.#.", "depth_head.scratch.refinenet#.", 1},
    {".unit", ".resConfUnit"},
    {".convolution", ".conv"},
    {".out.", ".out_conv."},
    {0},
};

static const Naming namings[] = {
    {"timm/mobilenetv4_conv_small.e2400_r224_in1k", plain},
    {"facebook/dinov2-small", plain},
    {"timm/pvt_v2_b2.in1k", timm_pvt},
    {"timm/pvt_v2_b2.in1k", original_pvt},
    {"vmamba_small_e238_ema", vmamba},
    {"depth-anything/Depth-Anything-V2-Small-hf", depth_anything, .whole = true},
    {"facebook/VGGT-1B", vggt, .whole = true},
};

const Naming *naming_find(const Architecture *architecture, size_t index)
{
    for (size_t i = 0; architecture->trunk && i < COUNT_OF(namings); i++) {
        if (strcmp(namings[i].trunk, architecture->trunk) == 0 && index-- == 0)
            return &namings[i];
    }
    return NULL;
}

static char *at_level(const char *piece, int level)
{
    return g_strdelimit(g_strdup(piece), "#", (char)('0' + level));
}

char *naming_apply(const Naming *naming, const char *ours)
{
    GString *name = g_string_new(ours);
    for (const Renaming *renaming = naming->renamings; renaming->ours; renaming++) {
        for (int level = 0; level < SKIPS; level++) {
            int their_level = renaming->first + (renaming->downwards ? -level : level);
            g_autofree char *from = at_level(renaming->ours, level);
            g_autofree char *to = at_level(renaming->theirs, their_level);
            if (g_string_replace(name, from, to, 1))
                break;
        }
    }
    return g_string_free(name, false);
}
