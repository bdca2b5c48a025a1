/* A sorted map from strings to pointers. It starts as {0}, owns its keys, and does no locking.
 *
 * Keys sort as paths: "a", "a/b", "a.c". So all that lies within a folder follows it without a gap. */
#pragma once

#include "wg/base.h"

#define WG_MAP_LEVELS 12

typedef struct wg_map_node {
    const char *key; /* stays at this address until the key is removed */
    void *value;
    struct wg_map_node *next[];
} wg_map_node;

typedef struct wg_map {
    wg_map_node *head[WG_MAP_LEVELS];
    size_t count;
    uint64_t dice;
    void (*free_value)(void *value); /* optional; called on a value that is replaced or removed */
} wg_map;

/* The body must not remove keys. */
#define WG_MAP_EACH(node, map) for (wg_map_node *node = (map)->head[0]; node; (node) = (node)->next[0])
/* Visits `folder` itself, if it is a key, and every key beneath it. */
#define WG_MAP_EACH_WITHIN(node, map, folder)                                                                \
    for (wg_map_node *node = wg_map_within(wg_map_seek((map), (folder)), (folder)); node;                    \
         (node) = wg_map_within((node)->next[0], (folder)))

wg_map_node *wg_map_put(wg_map *map, const char *key, void *value);
/* The node of `key`. If that is new, its value is `size` zeroed bytes that lie in the node and go with it. */
wg_map_node *wg_map_emplace(wg_map *map, const char *key, size_t size);
void *wg_map_get(const wg_map *map, const char *key);
bool wg_map_has(const wg_map *map, const char *key);
bool wg_map_remove(wg_map *map, const char *key);
/* The first node at or after `key`. */
wg_map_node *wg_map_seek(const wg_map *map, const char *key);
/* The first node after `folder` and all that is beneath it. */
wg_map_node *wg_map_seek_past(const wg_map *map, const char *folder);
/* The first node strictly beneath `folder`. */
wg_map_node *wg_map_beneath(const wg_map *map, const char *folder);
/* `node` if it lies within `folder`, or else NULL. */
wg_map_node *wg_map_within(wg_map_node *node, const char *folder);
void wg_map_clear(wg_map *map);
