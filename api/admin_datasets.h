/* /admin/datasets: each is a folder in the data directory, which any command can be given. */
#pragma once

#include "server/route.h"

Handler get_datasets, get_dataset, delete_dataset, put_dataset;
Receiver receive_dataset;
