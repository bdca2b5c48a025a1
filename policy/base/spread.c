#include "wg/spread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "wg/io.h"

#define MOST_HELPERS 3
#define WORTH_A_THREAD 64
#define AT_A_TIME 8

typedef struct jobs {
    size_t count;
    void (*run)(void *data, size_t number);
    void *data;
    atomic_size_t next;
} jobs;

static void *work(void *data) {
    jobs *all = data;
    for (size_t first; (first = atomic_fetch_add(&all->next, AT_A_TIME)) < all->count;)
        for (size_t i = first; i < WG_MIN(first + AT_A_TIME, all->count); i++)
            all->run(all->data, i);
    return NULL;
}

void wg_spread(size_t count, void (*run)(void *data, size_t number), void *data) {
    jobs all = {count, run, data};
    pthread_t helpers[MOST_HELPERS];
    size_t started = 0, wanted = WG_MIN(count / WORTH_A_THREAD, MOST_HELPERS);
    while (started < wanted && (int)started + 1 < wg_processors() &&
           pthread_create(&helpers[started], NULL, work, &all) == 0)
        started++;
    work(&all);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
}
