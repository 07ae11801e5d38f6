# make          builds build/polypd
# make run      installs what is missing, builds, and serves on 127.0.0.1:8080 (ARGS=... for options)
# make test     installs what is missing, and runs every test
# make lint, make test-sanitize    the rest of what CI checks
# make bench DATA=... PEER=...     times polypd beside its peers
# make gpu-check                   checks and times the CUDA back end on a card (ARGS=--help)
# make weights DATA=...            trains the shipped models anew

BUILD ?= build
CFLAGS ?= -O3 -g
PYTHON := build/venv/bin/python
PARALLEL := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
MAKEFLAGS += --no-print-directory
QUIET := $(if $(V),,@)

LIBRARIES := vips libjpeg libmicrohttpd jansson uuid libsodium libdeflate yaml-0.1 sqlite3 expat \
             libarchive zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
            -Wno-missing-field-initializers
FLAGS := -std=gnu17 -D_GNU_SOURCE -I. -fopenmp -fno-math-errno $(WARNINGS) \
         $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LDLIBS = -fopenmp $(shell pkg-config --libs $(LIBRARIES)) -ldnnl -lm $(HOST_PLUGINS)
# The CUDA back end is looked for beside the executable, and calls back into it.
HOST_PLUGINS = -rdynamic -Wl,-rpath,'$$ORIGIN'

# The CPU kernels are compiled once for each instruction level, and picked at run time.
LEVELS := portable
ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
LEVELS += avx2 avx512 avx512bf16
endif
FLAGS_avx2 := -mavx2 -mfma
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512vl -mavx512bw -mavx512dq
FLAGS_avx512bf16 := $(FLAGS_avx512) -mavx512bf16
# For the tests only: AVX-512's width without its instructions.
FLAGS_wide := -DLANES=16 -Wno-psabi
# Its tiles, in vectors four times too wide, take the optimiser minutes.
$(BUILD)/inference/cpu/kernels/gemm.wide.o: override CFLAGS += -O1

.DEFAULT_GOAL := all
include inference/cuda/cuda.mk

KERNELS := $(wildcard inference/cpu/kernels/*.c)
FOLDERS := base inference imaging models pipeline datasets training server jobs api
SOURCES := $(filter-out $(KERNELS) $(CUDA_SOURCES),$(sort $(shell find $(wildcard $(FOLDERS)) -name '*.c')))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
kernels_at = $(patsubst %.c,$(BUILD)/%.$(1).o,$(KERNELS))

LIBRARY := $(BUILD)/libpolypd.a
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
TEST_SUPPORT := $(BUILD)/libtests.a
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

.PHONY: all run test test-programs test-unit test-sanitize lint bench gpu-check weights print-flags \
        print-cuda-flags clean
.DELETE_ON_ERROR:

all: $(BUILD)/polypd $(CUDA_PLUGIN)

run:
	@scripts/setup.sh build
	@$(MAKE) $(PARALLEL) $(BUILD)/polypd
	$(if $(and $(NVIDIA_DRIVER),$(CUDA_HOME)),@$(MAKE) $(PARALLEL) cuda-if-possible)
	$(BUILD)/polypd serve $(ARGS)

test:
	@scripts/setup.sh test
	@$(MAKE) $(PARALLEL) test-programs
	@$(MAKE) test-unit
	POLYPD=$(BUILD)/polypd $(PYTHON) -m pytest

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS) $(STAND_IN) $(PLAN_ENGINES)

test-unit: $(UNIT_TESTS) $(STAND_IN)
	@set -e; for test in $(UNIT_TESTS); do POLYPD_CUDA_LIBRARY=$(STAND_IN) $$test; done

test-sanitize:
	@scripts/setup.sh test
	@$(MAKE) $(PARALLEL) test-unit BUILD=build-sanitize \
	    CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

lint:
	@scripts/setup.sh lint
	@$(MAKE) $(PARALLEL) test-programs BUILD=build-strict CFLAGS='-O3 -Werror' CUDA_ARCHITECTURES=90
	scripts/lint.sh

bench:
	$(if $(DATA),,$(error Usage: make bench DATA=folder-of-frames [PEER=serve.py] [ARGS=--help]))
	@scripts/setup.sh bench
	@$(MAKE) $(PARALLEL) all
	@build/bench/venv/bin/python -m bench --program $(BUILD)/polypd --data "$(DATA)" \
	    $(if $(PEER),--peer "$(PEER)") $(ARGS)

gpu-check:
	@python3 -m bench.gpu_check $(ARGS)

weights:
	$(if $(DATA),,$(error Usage: make weights DATA=folder-with-Kvasir-SEG-and-CVC-ClinicDB))
	@scripts/setup.sh test
	@$(MAKE) $(PARALLEL) all
	scripts/train-weights.sh "$(DATA)"

print-flags:
	@echo $(FLAGS)

print-cuda-flags:
	@echo $(if $(HAS_CUDA),$(CUDA_FLAGS))

clean:
	rm -rf build build-*

define compile
	@mkdir -p $(@D)
	@echo "CC $@"
	$(QUIET)$(CC) $(FLAGS) $(1) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
endef

define link
	@echo "LD $@"
	$(QUIET)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) $(1) -o $@
endef

define level_rule
$(BUILD)/%.$(1).o: %.c
	$$(call compile,-DCPU_LEVEL=$(1) $$(FLAGS_$(1)))
endef
$(foreach level,$(LEVELS) wide,$(eval $(call level_rule,$(level))))

$(BUILD)/%.o: %.c
	$(call compile)

$(BUILD)/api/openapi.o: api/openapi.yaml
$(BUILD)/training/report/report.o: training/report/report.css

$(LIBRARY): $(call objects,$(SOURCES)) $(foreach level,$(LEVELS),$(call kernels_at,$(level)))
$(TEST_SUPPORT): $(call objects,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))) \
                 $(call kernels_at,wide)
$(LIBRARY) $(TEST_SUPPORT):
	@rm -f $@
	$(QUIET)$(AR) qcs $@ $^

$(BUILD)/polypd: $(call objects,$(wildcard cli/*.c)) $(LIBRARY)
	$(call link)

$(UNIT_TESTS): %: %.o $(TEST_SUPPORT) $(LIBRARY)
	$(call link,-lcmocka)

$(TEST_TOOLS): %: %.o $(LIBRARY)
	$(call link)

include tests/gpu/gpu.mk

-include $(shell find $(BUILD) -name '*.d' -not -path '*/venv/*' 2>/dev/null)
