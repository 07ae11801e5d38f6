# The CUDA back end, built wherever there is a toolkit with cuDNN. CUDA_HOME= leaves it out.

CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc)))
CUDA_ARCHITECTURES ?= 75 80 86 89 90

# The loader is polypd's own; the rest goes into the shared object.
CUDA_SOURCES := $(filter-out %/loader.c,$(shell find inference/cuda -name '*.c'))
CUDA_KERNELS := $(shell find inference/cuda -name '*.cu')
CUDA_FLAGS = -isystem $(CUDA_HOME)/include -fPIC -fvisibility=hidden

ifneq ($(CUDA_HOME),)
HAS_CUDA := $(shell echo '$(HASH)include <cudnn_version.h>' | $(CC) $(CUDA_FLAGS) -E -x c - >/dev/null 2>&1 && echo yes)
endif

CUDA_PLUGIN := $(if $(HAS_CUDA),$(BUILD)/libpolypd-cuda.so)
STAND_IN := $(if $(HAS_CUDA),$(BUILD)/libpolypd-stand-in.so)

# The newest also goes in as PTX, which the driver compiles for later cards.
NVCC_FLAGS = -O3 -I. -lineinfo -Xcompiler -fPIC,-fvisibility=hidden \
             $(if $(findstring -Werror,$(CFLAGS)),-Werror all-warnings) \
             $(foreach sm,$(CUDA_ARCHITECTURES),-gencode arch=compute_$(sm),code=sm_$(sm)) \
             -gencode arch=compute_$(lastword $(CUDA_ARCHITECTURES)),code=compute_$(lastword $(CUDA_ARCHITECTURES))

$(BUILD)/cuda/%.c.o: %.c
	$(call compile,$(CUDA_FLAGS))

$(BUILD)/cuda/%.cu.o: %.cu
	@mkdir -p $(@D)
	@echo "NVCC $@"
	$(QUIET)$(CUDA_HOME)/bin/nvcc $(NVCC_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libpolypd-cuda.so: $(patsubst %,$(BUILD)/cuda/%.o,$(CUDA_SOURCES) $(CUDA_KERNELS))
	@echo "LD $@"
	$(QUIET)$(CC) -shared $(CFLAGS) $(LDFLAGS) $^ -L$(CUDA_HOME)/lib64 -Wl,-rpath,$(CUDA_HOME)/lib64 \
	    -lcublasLt -lcudart -lstdc++ -lm -o $@

# For the tests: the same source as C for the host, with stand-ins for NVIDIA's libraries.
STAND_IN_FLAGS = $(CUDA_FLAGS) -include tests/cuda/shim.h -fno-strict-aliasing -x c
STAND_IN_SOURCES := $(CUDA_SOURCES) $(CUDA_KERNELS) $(wildcard tests/cuda/*.c)

$(BUILD)/stand-in/%.o: %
	$(call compile,$(STAND_IN_FLAGS))

$(BUILD)/libpolypd-stand-in.so: $(STAND_IN_SOURCES:%=$(BUILD)/stand-in/%.o)
	@echo "LD $@"
	$(QUIET)$(CC) -shared $(CFLAGS) $(LDFLAGS) $^ -lm -o $@
