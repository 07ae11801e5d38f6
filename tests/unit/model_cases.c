#include "tests/unit/model_cases.h"

#include "base/memory.h"

ModelCase small_model_case(const Architecture *architecture, int batch)
{
    ModelCase test = {architecture, 2 * architecture->size_multiple, batch, PUBLISHED_OPTIONS};
    if (architecture->scalable)
        test.options.width = 1.0 / WIDTH_STEPS;
    return test;
}

static size_t count_parameters(ModelCase test)
{
    Model *model = model_create_blank(test.architecture, test.input_size, test.options);
    size_t count = model_parameters(model);
    model_free(model);
    return count;
}

ModelCase *small_model_cases(size_t max_parameters, int batch)
{
    ModelCase *cases = NULL;
    size_t count = 0;
    bool has_variant = false;
    for (const Architecture *const *each = architectures; *each; each++) {
        ModelCase test = small_model_case(*each, batch);
        bool is_variant = (*each)->takes_prior;
        if ((is_variant && has_variant) || count_parameters(test) > max_parameters)
            continue;
        has_variant |= is_variant;
        APPEND(cases, count) = test;
    }
    APPEND(cases, count) = (ModelCase){0};
    return cases;
}

Model *model_case_create(ModelCase test)
{
    Model *model = model_create_with(test.architecture, test.input_size, test.options, 1);
    if (test.architecture->promptable)
        model_add_prompts(model, 1);
    return model;
}
