#include "pipeline/prompter.h"

#include <string.h>

#include "models/prompt.h"

/* A weight file does not record what a lower precision costs this decoder. */
Network *prompter_create(const Model *model, Error *error)
{
    Device core;
    if (!device_open(&core, "cpu", PRECISION_FP32, 1, error))
        return NULL;
    return network_create(plan_compile(model_prompt_graph(model), &core));
}

static void draw(const UserPrompt *prompt, Size view, int size, float *maps)
{
    float across = 1.0f / view.width, down = 1.0f / view.height;
    Click clicks[MAX_USER_CLICKS];
    for (int i = 0; i < prompt->click_count; i++) {
        UserClick click = prompt->clicks[i];
        clicks[i] =
            (Click){(click.pixel.x + 0.5f) * across, (click.pixel.y + 0.5f) * down, click.positive};
    }
    Rect box = prompt->box;
    Prompt in_shares = {
        .clicks = clicks,
        .click_count = prompt->click_count,
        .has_box = user_prompt_has_box(prompt),
        .left = box.x * across,
        .top = box.y * down,
        .right = (box.x + box.width) * across,
        .bottom = (box.y + box.height) * down,
    };
    prompt_draw(&in_shares, size, maps);
}

Map prompter_decode(Network *prompter, const Map skips[SKIPS], const UserPrompt *prompt, Size view)
{
    const Plan *plan = network_plan(prompter);
    Workspace *workspace = network_borrow(prompter);
    for (int i = 0; i < SKIPS; i++)
        memcpy(workspace_input(workspace, skip_names[i]), skips[i].values, map_bytes(&skips[i]));
    draw(prompt, view, plan_shape(plan, "prompts").w, workspace_input(workspace, "prompts"));
    workspace_run(workspace);
    Shape grid = plan_shape(plan, "logits");
    Map logits = map_copy(&(Map){{grid.w, grid.h}, (float *)workspace_output(workspace, "logits")});
    network_return(prompter, workspace);
    return logits;
}
