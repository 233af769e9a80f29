/* A simulator in another language: a car brakes for an obstacle 60 m ahead.
 *
 *     cc -o brake brake.c
 *     trialwise run --command "./brake {reaction} {seed}" --grid reaction=0.7,1.2 \
 *         --scenarios 500 --out runs --timeout 10
 *     trialwise report runs --maximize stopped
 */
#include <stdio.h>
#include <stdlib.h>

static double uniform(double low, double high) {
    return low + (high - low) * rand() / RAND_MAX;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: brake REACTION_SECONDS SEED\n", stderr);
        return 2;
    }
    srand(atoi(arguments[2])); /* Every candidate gets the same seed on a scenario. */
    double speed = uniform(10, 25);
    double reaction = atof(arguments[1]) * uniform(0.7, 1.3);
    double distance = speed * reaction + speed * speed / 14;
    printf("{\"stopped\": %s, \"distance\": %.2f}\n", distance < 60 ? "true" : "false", distance);
    return 0;
}
