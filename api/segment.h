/* POST /segment. Its context is the Api. */
#pragma once

#include "server/route.h"

Handler post_segment;
