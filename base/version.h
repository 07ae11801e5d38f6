#pragma once

#define POLYPD_VERSION "0.1.0"
