/* Building a result for --json, and reading it back to print it. */
#pragma once

#include "base/json.h"
