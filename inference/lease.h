/* One model's use of a card that others are using too.
 *
 * A card's first failure is final, yet a model that is too large, or that the libraries have no
 * engine for, does the card no harm. On a lease such a failure ends only the lease, so that loading
 * a model cannot take down those that are being served. A fault of the card ends every lease. */
#pragma once

#include "inference/device.h"

/* Turns a card, or another lease of it, into a new lease. */
bool lease_begin(Device *card, Error *error);

/* Once its plans and workspaces are freed. */
void lease_end(Device *lease);
