# The CUDA back end, built wherever there is a toolkit that satisfies toolkit.h.
#
#     CUDA_HOME=             leaves it out
#     CUDA_EXTRAS=FOLDERS    each with include/ and lib/, where cuDNN or cuBLASLt lies apart
#     make cuda-toolkit      says why it is left out

CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc)))
CUDA_ARCHITECTURES ?= 75 80 86 89 90

# The loader is polypd's own; the rest goes into the shared object.
CUDA_FOLDERS := inference/cuda training/cuda
CUDA_SOURCES := $(filter-out %/loader.c,$(shell find $(CUDA_FOLDERS) -name '*.c'))
CUDA_KERNELS := $(shell find $(CUDA_FOLDERS) -name '*.cu')
CUDA_FLAGS = $(patsubst %,-isystem %/include,$(CUDA_HOME) $(CUDA_EXTRAS)) -fPIC -fvisibility=hidden

# A library is linked by its path, since those from pip have only their versioned names.
CUDA_LIBRARY_PATH = $(CUDA_HOME)/lib64 $(CUDA_EXTRAS:%=%/lib)
cuda_library = $(firstword $(wildcard $(CUDA_LIBRARY_PATH:%=%/lib$(1).so*)) -l$(1))
cuda_link = $(foreach name,$(1),$(call cuda_library,$(name))) $(CUDA_LIBRARY_PATH:%=-Wl,-rpath,%)

CHECK_TOOLKIT = $(CC) $(CUDA_FLAGS) -M inference/cuda/toolkit.h >/dev/null
HAS_CUDA := $(if $(CUDA_HOME),$(shell $(CHECK_TOOLKIT) 2>&1 && echo yes))
NVIDIA_DRIVER ?= $(wildcard /dev/nvidiactl /dev/dxg)

.PHONY: cuda-toolkit cuda-if-possible
cuda-toolkit:
	$(if $(CUDA_HOME),,$(error There is no CUDA toolkit: put nvcc on the PATH, or set CUDA_HOME))
	@$(CHECK_TOOLKIT)

# For `make run`, which serves whatever happens here. An outdated back end must not stay behind.
cuda-if-possible:
	@$(MAKE) cuda-toolkit && $(MAKE) $(BUILD)/libpolypd-cuda.so || \
	    { rm -f $(BUILD)/libpolypd-cuda.so; echo "The CUDA back end does not build: see docs/gpu.md"; }

CUDA_PLUGIN := $(if $(HAS_CUDA),$(BUILD)/libpolypd-cuda.so)
PLAN_ENGINES := $(if $(HAS_CUDA),$(BUILD)/plan_engines)
STAND_IN := $(if $(HAS_CUDA),$(BUILD)/libpolypd-stand-in.so)

# The newest also goes in as PTX, which the driver compiles for later cards.
NVCC_FLAGS = -O3 -I. -lineinfo -Xcompiler -fPIC,-fvisibility=hidden \
             $(if $(findstring -Werror,$(CFLAGS)),-Werror all-warnings) \
             $(foreach sm,$(CUDA_ARCHITECTURES),-gencode arch=compute_$(sm),code=sm_$(sm)) \
             -gencode arch=compute_$(lastword $(CUDA_ARCHITECTURES)),code=compute_$(lastword $(CUDA_ARCHITECTURES))

# Augmentation rounds each product, as the CPU does, so that both take the same pixels.
$(BUILD)/cuda/training/%.cu.o: NVCC_FLAGS += --fmad=false

$(BUILD)/cuda/%.c.o: %.c
	$(call compile,$(CUDA_FLAGS))

$(BUILD)/cuda/%.cu.o: %.cu
	@mkdir -p $(@D)
	@echo "NVCC $@"
	$(QUIET)$(CUDA_HOME)/bin/nvcc $(NVCC_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libpolypd-cuda.so: $(patsubst %,$(BUILD)/cuda/%.o,$(CUDA_SOURCES) $(CUDA_KERNELS))
	@echo "LD $@"
	$(QUIET)$(CC) -shared $(CFLAGS) $(LDFLAGS) $^ $(call cuda_link,cudnn cublasLt cudart) \
	    -lstdc++ -lm -o $@

# For the tests: the same source as C for the host, with stand-ins for NVIDIA's libraries.
STAND_IN_FLAGS = $(CUDA_FLAGS) -include tests/cuda/shim.h -fno-strict-aliasing -x c
STAND_IN_SOURCES := $(filter-out %/parts.c,$(CUDA_SOURCES)) $(CUDA_KERNELS) $(wildcard tests/cuda/*.c)

$(BUILD)/stand-in/%.o: %
	$(call compile,$(STAND_IN_FLAGS))

$(BUILD)/libpolypd-stand-in.so: $(STAND_IN_SOURCES:%=$(BUILD)/stand-in/%.o)
	@echo "LD $@"
	$(QUIET)$(CC) -shared $(CFLAGS) $(LDFLAGS) $^ -lm -o $@

# The same again as a program, but with the real cuDNN, which plans without a card.
PLAN_ENGINES_SOURCES := $(filter-out tests/cuda/cudnn%,$(STAND_IN_SOURCES)) \
                        inference/cuda/libraries/parts.c tests/cuda/tools/plan_engines.c \
                        tests/unit/model_cases.c

$(BUILD)/plan_engines: $(PLAN_ENGINES_SOURCES:%=$(BUILD)/stand-in/%.o) $(BUILD)/libpolypd.a
	$(call link,$(call cuda_link,cudnn))
