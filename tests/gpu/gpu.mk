# The programs of `make gpu-check`, for a machine that has none of polypd's libraries.

GPU_PROBE := $(BUILD)/gpu-probe

NEEDS_LIBRARIES := inference/cpu/onednn.c datasets/render/folder.c \
                   $(addprefix models/,catalog.c ensemble.c header_json.c import.c options.c \
                                       published_names.c safetensors.c safetensors_write.c \
                                       storage.c weight_file.c)
PROBE_SOURCES := $(filter-out $(NEEDS_LIBRARIES),$(filter base/% inference/% models/% datasets/render/%,$(SOURCES))) \
                 $(addprefix training/,step.c losses.c optimizer.c augment.c warp.c patch.c blur.c \
                                       colour.c) \
                 $(addprefix tests/unit/,interpreter.c op_cases.c op_checks.c model_cases.c model_checks.c \
                                         augment_checks.c) \
                 $(wildcard tests/gpu/*.c)

# Wherever the probe is built, these headers are hidden from its sources and from the back end's,
# and no library is linked. So a new dependency fails in CI, and not beside the card.
HIDDEN_HEADERS := $(addprefix $(BUILD)/hidden/,cmocka.h dnnl.h jansson.h jpeglib.h libdeflate.h \
                    microhttpd.h sodium.h uuid.h uuid/uuid.h vips/vips.h yaml.h)

test-programs: $(if $(HAS_CUDA),$(GPU_PROBE))

$(HIDDEN_HEADERS):
	@mkdir -p $(@D)
	@echo '#error "make gpu-check must build without this library"' >$@

$(GPU_PROBE): LDLIBS = -fopenmp -lm -ldl $(HOST_PLUGINS)
$(GPU_PROBE): $(call objects,$(PROBE_SOURCES)) $(foreach level,$(LEVELS),$(call kernels_at,$(level))) \
              | $(HIDDEN_HEADERS)
	$(QUIET)$(CC) -I$(BUILD)/hidden $(FLAGS) $(CUDA_FLAGS) -DCPU_LEVEL=portable -M \
	    $(PROBE_SOURCES) $(KERNELS) $(if $(HAS_CUDA),$(CUDA_SOURCES)) >/dev/null
	$(call link)
