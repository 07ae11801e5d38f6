/* Whether giving a lone frame every core pays.
 *
 * A team waits for its slowest member at every layer, so it is many times slower than one thread
 * while another program keeps a core busy. After such a run the team rests, for long enough that
 * trying it again costs a small share of the time. */
#pragma once

#include <float.h>
#include <stdbool.h>

enum {
    TEAM_TOO_SLOW = 2, /* times the time of one thread */
    TEAM_REST = 10,    /* times the time of the slow run */
};

/* In seconds of the network. Workers may overwrite each other's notes, which does no harm. */
typedef struct {
    _Atomic double one_thread, rest_left;
} Teamwork;

/* The first frame gets one thread, to have a time to compare with. */
#define TEAMWORK_UNTRIED ((Teamwork){.rest_left = DBL_MIN})

static inline bool teamwork_pays(const Teamwork *teamwork)
{
    return teamwork->rest_left <= 0;
}

static inline void teamwork_note(Teamwork *teamwork, bool had_team, double seconds)
{
    if (!had_team) {
        teamwork->one_thread = seconds;
        teamwork->rest_left = teamwork->rest_left - seconds;
    } else if (seconds > TEAM_TOO_SLOW * teamwork->one_thread) {
        teamwork->rest_left = TEAM_REST * seconds;
    }
}
