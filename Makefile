BUILD ?= build
CFLAGS ?= -O3 -g
LIBRARIES := vips libmicrohttpd jansson uuid libsodium libdeflate yaml-0.1

FOLDERS := base inference imaging models pipeline datasets training server api
SOURCES := $(sort $(shell find $(wildcard $(FOLDERS)) -name '*.c' -not -path '*/kernels/*'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard cli/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

FLAGS := -std=gnu17 -D_GNU_SOURCE -I. -fopenmp -fno-math-errno -Wall -Wextra -Wshadow \
         -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers -ffunction-sections \
         $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
LDLIBS := -fopenmp $(shell pkg-config --libs $(LIBRARIES)) -ldnnl -lm -Wl,--gc-sections $(LOOSE)

$(BUILD)/polypd: $(CLI_OBJECTS) $(BUILD)/libpolypd.a
	$(CC) $(CFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/libpolypd.a: $(OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/api/openapi.o: api/openapi.yaml

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libpolypd.a
	$(CC) $(CFLAGS) $^ $(LDLIBS) -lcmocka -o $@

.PHONY: test-unit
test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
MAKEFLAGS += -s
