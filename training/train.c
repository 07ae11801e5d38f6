#include "training/train.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/version.h"
#include "models/storage.h"
#include "models/weight_file.h"
#include "training/card.h"
#include "training/lock.h"
#include "training/loop.h"
#include "training/precision_cost.h"
#include "training/prior.h"
#include "training/seen_frames.h"
#include "training/split.h"
#include "training/teaching.h"

enum {
    MAX_STEPS = 1000 * 1000 * 1000,
};

typedef struct {
    const TrainingRequest *request;
    const TrainingObserver *observer;
    Problems *problems;

    Recipe recipe; /* with its input size settled */
    ModelOptions options;
    Device device; /* with its precision settled */
    Precision begun_in;
    char *checkpoint_path;
    Lock lock;
    Model *finished; /* what the output holds, if anything */

    Corpus corpus, validation_corpus;
    bool *held_out; /* for each example of the corpus */
    Validation validation;
    json_t *run;

    Model *depth_model; /* optional: a teacher, or the source of a prior */
    Model *student;
    Model *fresh; /* if the request has no start, or one with other options */
    Loop loop;
} Trainer;

/* A recipe's defaults keep what the start has. A plain architecture passes over GPM's keys, so that
 * one recipe serves a study of both kinds. */
static bool settle_options(Trainer *trainer, Error *error)
{
    const TrainingRequest *request = trainer->request;
    const Recipe *recipe = &trainer->recipe;
    ModelOptions *options = &trainer->options;
    *options = request->start ? request->start->options : PUBLISHED_OPTIONS;
    if (request->start && recipe->width > 0 && recipe->width != options->width)
        return failure(error, ERROR_USAGE,
                       "the start has a width of %g, and the recipe asks for %g", options->width,
                       recipe->width);
    if (recipe->width > 0)
        options->width = recipe->width;
    if (request->architecture->takes_prior && recipe->gpm_order != GPM_DEEPEST_FIRST)
        options->gpm_order = recipe->gpm_order;
    if (request->architecture->takes_prior && recipe->prior != PRIOR_OWN)
        options->prior = recipe->prior;
    return architecture_check_options(request->architecture, *options, error);
}

static bool settle_recipe(Trainer *trainer, Error *error)
{
    const TrainingRequest *request = trainer->request;
    Recipe *recipe = &trainer->recipe;
    *recipe = request->recipe;
    if (recipe->input_size == 0)
        recipe->input_size =
            request->start ? request->start->input_size : request->architecture->input_size;
    return architecture_check_size(request->architecture, recipe->input_size, error) &&
           settle_options(trainer, error);
}

static bool settle_teachers(Trainer *trainer, Error *error)
{
    const TrainingRequest *request = trainer->request;
    if (request->teacher && model_needs_prior(request->teacher))
        return failure(error, ERROR_USAGE, "%s has no depth model of its own, and so cannot teach",
                       request->teacher->name);
    if (request->architecture->takes_prior)
        return prior_choose_source(request, &trainer->depth_model, error);
    trainer->depth_model = model_share(request->depth_teacher);
    return true;
}

static bool refuse_output(const char *out, Error *error)
{
    error->kind = ERROR_CONFLICT;
    return failure_within(error, "%s exists and is left as it is; choose another --out", out);
}

/* Making the lock also shows, before any work is done, that the folder can be written. */
static bool claim_output(Trainer *trainer, Error *error)
{
    const char *out = trainer->request->out;
    if (!*path_name(out) || is_directory(out))
        return failure(error, ERROR_USAGE, "--out must name a file, not the folder '%s'", out);

    trainer->checkpoint_path = xasprintf("%s.checkpoint", out);
    char *lock_path = xasprintf("%s.lock", trainer->checkpoint_path);
    bool locked =
        make_parent_directories(out, error) && lock_take(&trainer->lock, lock_path, error);
    free(lock_path);
    if (!locked)
        return failure_within(error, "cannot write %s", out);

    if (file_exists(out) && !(trainer->finished = weight_file_load(out, error)))
        return refuse_output(out, error);
    return true;
}

/* The control's depth model only labels the training frames. */
static void pair_with_depth_model(const Trainer *trainer, Model *model)
{
    if (model && model->architecture->takes_prior && model->options.prior == PRIOR_OWN)
        model_set_depth_model(model, trainer->depth_model);
}

static Model *choose_student(Trainer *trainer)
{
    const TrainingRequest *request = trainer->request;
    Model *start = request->start;
    ModelOptions options = trainer->options;
    if (!start)
        trainer->fresh = model_create_with(request->architecture, trainer->recipe.input_size,
                                           options, request->seed);
    else if (options.gpm_order != start->options.gpm_order || options.prior != start->options.prior)
        trainer->fresh = model_create_from(start, options, request->seed);
    pair_with_depth_model(trainer, start);
    pair_with_depth_model(trainer, trainer->fresh);
    return trainer->fresh ? trainer->fresh : start;
}

static bool learns_depth(const Model *student, const Recipe *recipe)
{
    bool has_head = student->has_depth && !student->depth_model;
    return has_head && (recipe->depth_weight > 0 || !student->has_masks);
}

static bool check_labels(const Trainer *trainer, Error *error)
{
    const TrainingRequest *request = trainer->request;
    const Model *student = trainer->student;
    bool masks = request->teacher;
    bool depth = request->depth_teacher || (request->teacher && request->teacher->has_depth);
    for (size_t i = 0; i < request->data_count; i++) {
        masks |= request->data[i].has_masks;
        depth |= request->data[i].has_depth;
    }
    const char *needed = student->has_masks ? "masks" : "depth maps";
    if (!(masks && student->has_masks) && !(depth && learns_depth(student, &trainer->recipe)))
        return failure(error, ERROR_INVALID, "%s has nothing to learn: the data has no %s",
                       request->architecture->name, needed);

    const Dataset *given = request->validation;
    if (given && !(student->has_masks ? given->has_masks : given->has_depth))
        return failure(error, ERROR_INVALID, "the validation set %s has no %s", given->name,
                       needed);
    return true;
}

static bool load_data(Trainer *trainer, Error *error)
{
    const TrainingRequest *request = trainer->request;
    CorpusOptions options = {trainer->recipe.input_size, request->foreground,
                             request->device.threads, trainer->observer->loading,
                             trainer->observer->context};
    bool ok = corpus_load(&trainer->corpus, request->data, request->data_count, &options,
                          trainer->problems, error);
    /* Even after a failure, so that one attempt lists every bad file. */
    Error latest;
    options.input_size = 0;
    if (!request->validation || corpus_load(&trainer->validation_corpus, request->validation, 1,
                                            &options, trainer->problems, &latest))
        return ok;
    if (!ok)
        problems_add(trainer->problems, "%s", error->message);
    *error = latest;
    return failure_within(error, "validation");
}

static void choose_validation(Trainer *trainer)
{
    const Corpus *corpus = &trainer->corpus, *given = &trainer->validation_corpus;
    Validation *validation = &trainer->validation;
    validation->foreground = trainer->request->foreground;
    validation->of_depth = !trainer->student->has_masks;
    trainer->held_out = xcalloc(corpus->count, sizeof(bool));

    for (size_t i = 0; i < given->count; i++)
        validation_add(validation, given->examples[i].sample);
    size_t shared = corpus_count_shared(corpus, given);
    if (shared > 0)
        log_warning("%zu of the %zu validation frames are also trained on, so their scores will "
                    "flatter the model",
                    shared, given->count);
    if (given->count > 0 || trainer->recipe.validation_share == 0)
        return;

    split_choose(corpus->examples, corpus->count, validation->of_depth,
                 trainer->recipe.validation_share, trainer->held_out);
    for (size_t i = 0; i < corpus->count; i++)
        if (trainer->held_out[i])
            validation_add(validation, corpus->examples[i].sample);
    if (validation->count == 0)
        log_warning("too few distinct frames have %s to hold any out, so nothing will show "
                    "whether the model improves; name a validation set with --val",
                    validation->of_depth ? "depth maps" : "masks or polyps");
}

static json_t *describe_foreground(Foreground foreground)
{
    if (foreground.kind == FOREGROUND_AUTO)
        return json_string("auto");
    return foreground.kind == FOREGROUND_COLOUR ? json_sprintf("#%06x", foreground.value)
                                                : json_sprintf("%u", foreground.value);
}

/* The run that the output or its checkpoint is from, if any. The caller releases it. */
static json_t *read_earlier_run(const Trainer *trainer)
{
    if (!trainer->finished)
        return checkpoint_read_run(trainer->checkpoint_path);
    json_auto_t *provenance = json_loads(trainer->finished->provenance, 0, NULL);
    return json_incref(json_object_get(provenance, "run"));
}

/* PRECISION_AUTO if the run is new. */
static Precision read_earlier_precision(const Trainer *trainer)
{
    json_auto_t *earlier = read_earlier_run(trainer);
    const char *name = json_string_value(json_object_get(earlier, "precision"));
    if (!name)
        return PRECISION_AUTO;
    return strcmp(name, precision_names[PRECISION_BF16]) == 0 ? PRECISION_BF16 : PRECISION_FP32;
}

/* A run is known by the precision that it began in, and "auto" keeps that. So any device can go on
 * with it, even one that has to do so in fp32. */
static void settle_precision(Trainer *trainer)
{
    Precision earlier = read_earlier_precision(trainer);
    Device *device = &trainer->device;
    *device = trainer->request->device;
    if (device->precision == PRECISION_AUTO)
        device->precision = earlier;
    bool goes_on = earlier != PRECISION_AUTO && device->precision == earlier;
    device->precision = training_precision(device);
    trainer->begun_in = goes_on ? earlier : device->precision;
}

static json_t *describe_model(const Model *model)
{
    return model ? json_string(model->version) : json_null();
}

/* The seed is text because many JSON readers round 64-bit numbers. */
static json_t *describe_run(const Trainer *trainer)
{
    const TrainingRequest *request = trainer->request;
    json_t *run = json_object();
    json_object_set_new(run, "architecture", json_string(request->architecture->name));
    json_object_set_new(run, "start", describe_model(request->start));
    json_object_set_new(run, "teacher", describe_model(request->teacher));
    json_object_set_new(run, "depth_model", describe_model(trainer->depth_model));
    json_object_set_new(run, "seed", json_sprintf("%" PRIu64, request->seed));
    json_object_set_new(run, "precision", json_string(precision_names[trainer->begun_in]));
    json_object_set_new(run, "foreground", describe_foreground(request->foreground));
    json_object_set_new(run, "data", corpus_describe(&trainer->corpus));
    json_object_set_new(run, "validation_data",
                        request->validation ? corpus_describe(&trainer->validation_corpus)
                                            : json_null());
    json_object_set_new(run, "recipe", recipe_to_json(&trainer->recipe));
    return run;
}

static bool check_finished(const Trainer *trainer, Error *error)
{
    json_auto_t *run = read_earlier_run(trainer);
    if (!json_is_object(run))
        error_set(error, ERROR_CONFLICT, "`polypd train` did not make it");
    else if (!run_matches(run, trainer->run, error))
        error_prefix(error, "it is from another run");
    else if ((int)trainer->finished->storage != trainer->recipe.storage)
        error_set(error, ERROR_CONFLICT, "it is stored in %s, which `polypd convert` can change",
                  storage_names[trainer->finished->storage]);
    else
        return true;
    return refuse_output(trainer->request->out, error);
}

static StepOptions step_options(const Recipe *recipe)
{
    return (StepOptions){
        .batch = recipe->batch,
        .trunk_rate = recipe->trunk_rate,
        .layer_decay = recipe->layer_decay,
        .frozen_layers = recipe->frozen_layers,
        .weight_decay = recipe->weight_decay,
        .decays_offsets = recipe->decay == DECAY_ALL,
        .beta1 = recipe->beta1,
        .beta2 = recipe->beta2,
        .clip_norm = recipe->clip_norm,
        .depth_weight = recipe->depth_weight,
        .presence_weight = recipe->presence_weight,
        .prompt_weight = recipe->prompt_weight,
        .mask_loss = recipe->loss,
    };
}

static bool create_step(Trainer *trainer, Error *error)
{
    const Recipe *recipe = &trainer->recipe;
    StepOptions options = step_options(recipe);
    options.seed = trainer->request->seed;
    Loop *loop = &trainer->loop;
    if (device_is_card(loop->device))
        card_choose_options(loop->device,
                            (Examples){trainer->corpus.examples, trainer->corpus.count}, &options);
    loop->step = step_create(loop->model, &options, loop->device);
    return device_check(loop->device, error) ||
           failure_within(error, "cannot prepare steps with a batch of %d and an input_size of %d",
                          recipe->batch, recipe->input_size);
}

static bool was_trained(const Model *model)
{
    json_auto_t *provenance = json_loads(model->provenance, 0, NULL);
    return json_object_get(provenance, "run");
}

static bool label(Trainer *trainer, Teachers teachers, Error *error)
{
    CorpusOptions options = {.input_size = trainer->recipe.input_size,
                             .progress = trainer->observer->loading,
                             .context = trainer->observer->context};
    return corpus_teach(&trainer->corpus, teachers, &trainer->device, &options, error);
}

static bool teach_with_prior(Trainer *trainer, const Model *student, Error *error)
{
    const TrainingRequest *request = trainer->request;
    if (trainer->depth_model)
        prior_drop_maps(&trainer->corpus);
    Teachers teachers = {request->teacher, trainer->recipe.teacher_share, trainer->depth_model,
                         .for_prior = true};
    return label(trainer, teachers, error) &&
           (student->options.prior == PRIOR_OWN ||
            prior_exchange_maps(&trainer->corpus, trainer->held_out, request->seed, student,
                                error));
}

/* Depth comes from the depth model, or else from the teacher. Where no frame has any, it comes from
 * the start, so that fine-tuning keeps what its depth head knows. */
static bool teach(Trainer *trainer, const Model *student, Error *error)
{
    const TrainingRequest *request = trainer->request;
    Teachers teachers = {request->teacher, trainer->recipe.teacher_share, trainer->depth_model};
    if (!teachers.of_depth && request->teacher && request->teacher->has_depth)
        teachers.of_depth = request->teacher;
    bool has_maps = false;
    for (size_t i = 0; i < request->data_count; i++)
        has_maps |= request->data[i].has_depth;
    if (!teachers.of_depth && !has_maps && request->start && was_trained(request->start))
        teachers.of_depth = request->start;
    if (!learns_depth(student, &trainer->recipe))
        teachers.of_depth = NULL;
    return label(trainer, teachers, error);
}

static bool prepare_loop(Trainer *trainer, Error *error)
{
    const TrainingRequest *request = trainer->request;
    const Recipe *recipe = &trainer->recipe;
    Loop *loop = &trainer->loop;
    *loop = (Loop){
        .recipe = recipe,
        .device = &trainer->device,
        .observer = trainer->observer,
        .model = trainer->student,
        .validation = &trainer->validation,
        .checkpoint_path = trainer->checkpoint_path,
        .run = trainer->run,
        .problems = trainer->problems,
        .tally = {.start_score = NAN, .best_score = NAN},
    };

    /* The start is scored as its users know it: at its own input size. */
    bool score_start =
        request->start && trainer->validation.count > 0 && !file_exists(loop->checkpoint_path);
    if (score_start &&
        !validation_score(loop->validation, request->start, loop->device, PRECISION_FP32,
                          &loop->tally.start_score, loop->problems, error))
        return false;

    /* The feeder sorts frames by their labels, and so comes after the teacher. */
    if (!(request->architecture->takes_prior ? teach_with_prior : teach)(trainer, loop->model,
                                                                         error))
        return false;
    loop->feeder = feeder_create(trainer->corpus.examples, trainer->held_out, trainer->corpus.count,
                                 recipe, request->seed, request->device.threads);
    if ((double)feeder_steps_per_epoch(loop->feeder) * recipe->epochs > MAX_STEPS)
        return failure(error, ERROR_TOO_LARGE, "%d epochs are more than the limit of %d steps",
                       recipe->epochs, MAX_STEPS);

    loop->model->input_size = recipe->input_size;
    if (request->architecture->promptable && recipe->prompt_weight > 0)
        model_add_prompts(loop->model, request->seed);
    return create_step(trainer, error);
}

/* The score that is reported is that of the weights as they are stored. */
static bool apply_storage(Trainer *trainer, Model *model, Error *error)
{
    model_set_storage(model, trainer->recipe.storage);
    if (model->storage == STORAGE_FP32 || trainer->validation.count == 0)
        return true;
    return validation_score(&trainer->validation, model, &trainer->device, PRECISION_FP32,
                            &trainer->loop.tally.best_score, trainer->problems, error);
}

/* A run without validation has only its training frames to measure on. */
static bool measure_costs(Trainer *trainer, Model *model, Error *error)
{
    Validation trained_on = {.foreground = trainer->request->foreground};
    validation_add_some(&trained_on, &trainer->corpus, MAX_COST_FRAMES);
    const Validation *frames = trainer->validation.count > 0 ? &trainer->validation : &trained_on;
    bool ok =
        precision_costs_measure(model, frames, &trainer->request->device, trainer->problems, error);
    free(trained_on.samples);
    return ok;
}

/* NULL without a model. */
static json_t *provenance_of(const Model *model)
{
    return model && model->provenance ? json_loads(model->provenance, 0, NULL) : NULL;
}

/* It holds no times, so that a run made again gives the same file. */
static char *describe_provenance(const Trainer *trainer)
{
    const Tally *tally = &trainer->loop.tally;
    const TrainingRequest *request = trainer->request;
    const char *metric = validation_metric(&trainer->validation);
    char start_metric[32];
    snprintf(start_metric, sizeof start_metric, "start_%s", metric);
    json_t *validation = NULL;
    if (trainer->validation.count > 0)
        validation = json_pack("{sI sf si so}", "frames", (json_int_t)trainer->validation.count,
                               metric, tally->best_score, "epoch", tally->best_epoch, start_metric,
                               json_real_or_null(tally->start_score));

    json_auto_t *provenance = json_pack(
        "{ss sO si sf so? so? so* so*}", "trainer", "polypd " POLYPD_VERSION, "run", trainer->run,
        "steps", tally->steps, "last_epoch_loss",
        tally->loss_sum / feeder_steps_per_epoch(trainer->loop.feeder), "validation", validation,
        "start", provenance_of(request->start), "teacher", provenance_of(request->teacher),
        "depth_model", provenance_of(trainer->depth_model));
    seen_frames_record(provenance, &trainer->corpus, &trainer->validation_corpus);
    return json_dumps(provenance, JSON_COMPACT);
}

static bool save_result(Trainer *trainer, Error *error)
{
    Loop *loop = &trainer->loop;
    Model *model = trainer->finished = loop->best ? loop->best : step_averaged_model(loop->step);
    loop->best = NULL;
    if (!device_check(loop->device, error) || !apply_storage(trainer, model, error) ||
        !measure_costs(trainer, model, error))
        return false;
    free(model->provenance);
    model->provenance = describe_provenance(trainer);

    const char *out = trainer->request->out;
    if (file_exists(out))
        return failure(error, ERROR_CONFLICT,
                       "%s appeared during training; move it away and run the command again", out);
    if (!weight_file_save(model, out, error))
        return false;
    unlink(trainer->checkpoint_path);
    return true;
}

static bool train(Trainer *trainer, TrainingEnd *end, Error *error)
{
    if (!settle_recipe(trainer, error) || !settle_teachers(trainer, error) ||
        !claim_output(trainer, error))
        return false;
    trainer->student = choose_student(trainer);
    if (!check_labels(trainer, error) || !load_data(trainer, error))
        return false;
    settle_precision(trainer);
    trainer->run = describe_run(trainer);
    if (trainer->finished) {
        *end = TRAINING_ALREADY_FINISHED;
        return check_finished(trainer, error);
    }

    choose_validation(trainer);
    if (trainer->validation.count == 0 &&
        (trainer->recipe.patience > 0 || trainer->recipe.schedule == SCHEDULE_PLATEAU))
        log_warning("without validation, no plateau will cut the rate or end the run");
    if (!prepare_loop(trainer, error) || !loop_run(&trainer->loop, error))
        return false;
    bool stopped = !loop_is_finished(&trainer->loop);
    *end = stopped ? TRAINING_STOPPED : TRAINING_FINISHED;
    return stopped || save_result(trainer, error);
}

static void trainer_free(Trainer *trainer)
{
    if (trainer->loop.step)
        step_free(trainer->loop.step);
    feeder_free(trainer->loop.feeder);
    model_free(trainer->loop.best);
    model_free(trainer->fresh);
    model_free(trainer->depth_model);
    model_free(trainer->finished);
    json_decref(trainer->run);
    free(trainer->validation.samples);
    free(trainer->held_out);
    corpus_free(&trainer->validation_corpus);
    corpus_free(&trainer->corpus);
    lock_release(&trainer->lock);
    free(trainer->checkpoint_path);
}

bool training_run(const TrainingRequest *request, const TrainingObserver *observer,
                  TrainingOutcome *outcome, Problems *problems, Error *error)
{
    Trainer trainer = {request, observer, problems};
    *outcome = (TrainingOutcome){0};
    bool ok = train(&trainer, &outcome->end, error);
    if (ok) {
        outcome->model = trainer.finished;
        outcome->seconds = trainer.loop.tally.seconds;
        trainer.finished = NULL;
    }
    trainer_free(&trainer);
    return ok;
}

/* Its weights, and their packed copy. */
static size_t estimate_teacher(const Model *model)
{
    return model ? 2 * state_bytes(&model->state) : 0;
}

static size_t estimate_run(const Trainer *trainer)
{
    const TrainingRequest *request = trainer->request;
    const Recipe *recipe = &trainer->recipe;
    Model *model = trainer->student;
    if (request->architecture->promptable && recipe->prompt_weight > 0)
        model_add_prompts(model, 0);
    StepOptions options = step_options(recipe);
    size_t step = step_estimate(model, &options), frames = 0;
    for (size_t i = 0; i < request->data_count; i++)
        frames += request->data[i].count;

    /* The state counts twice, for the copies that are validated and saved. */
    return 2 * state_bytes(&model->state) + corpus_estimate(frames, recipe->input_size) +
           estimate_teacher(request->teacher) + estimate_teacher(trainer->depth_model) +
           (device_is_card(&request->device) ? 0 : step);
}

bool training_estimate(const TrainingRequest *request, size_t *memory, Error *error)
{
    Trainer trainer = {request};
    bool ok = settle_recipe(&trainer, error) && settle_teachers(&trainer, error);
    if (ok) {
        trainer.student = trainer.fresh =
            model_create_blank(request->architecture, trainer.recipe.input_size, trainer.options);
        *memory = estimate_run(&trainer);
        pair_with_depth_model(&trainer, trainer.student);
        ok = check_labels(&trainer, error);
    }
    trainer_free(&trainer);
    return ok;
}
