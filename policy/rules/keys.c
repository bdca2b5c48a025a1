/* The keys of [policy] and [rule]. */
#include "catalogue.h"
#include "loader.h"
#include "wg/path.h"
#include "wg/text.h"

#define MOST_PATTERNS 5000
#define LEAST_MEMORY ((int64_t)(16 * WG_MIB))
#define MOST_PROCESSES 4000000 /* the kernel has hardly more IDs */

enum {
    IN_POLICY = 1 << 0,
    IN_RULE = 1 << 1,
    TIGHTENS = 1 << 2,     /* so a repository may use it, and no lock stands in its way */
    RANKED = 1 << 3,       /* its value decides whether it tightens */
    SINGLE = 1 << 4,       /* takes one value, not a list */
    TEXT = 1 << 5,         /* its value is not split into words */
    SYSTEM_KEEPS = 1 << 6, /* set by the system, it is locked too */
    BUILTIN = 1 << 7,      /* no policy file may use it */
};

typedef struct key_spec key_spec;
struct key_spec {
    const char *name;
    unsigned traits;
    int (*apply)(wg_loader *loader, const key_spec *key, const wg_strv *words);
    size_t target; /* an effect, or a field of the policy */
    char *(*check)(const char *word, wg_error *error);
};

#define FIELD(name) offsetof(wg_policy, name)

const char *const wg_profile_names[] = {"default", "strict", "locked", NULL};

static void *field_of(const wg_loader *loader, const key_spec *key) {
    return (char *)loader->policy + key->target;
}

static int choose(const wg_loader *loader, const char *what, const char *word, const char *const *choices) {
    int choice = wg_value_choice(word, choices);
    if (choice >= 0)
        return choice;
    wg_auto(wg_strv) known = {0};
    while (*choices)
        wg_strv_add(&known, *choices++);
    return wg_loader_unknown(loader, what, word, &known);
}

/* Returns the rank that holds after this line. `choices` go from loosest to strictest. */
static int rerank(const wg_loader *loader, const key_spec *key, const char *word, const char *const *choices,
                  int rank) {
    int wanted = choose(loader, key->name, word, choices);
    if (wanted < 0 || wanted >= rank)
        return wanted;
    if (loader->layer != WG_LAYER_REPOSITORY)
        return wg_loader_check_lock(loader, key->name) ?: wanted;
    wg_autofree char *what = wg_format("%s = %s", key->name, choices[wanted]);
    return wanted > 0 ? rank : wg_loader_refuse_loosening(loader, what);
}

static int set_profile(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    const char **profile = &loader->policy->settings.profile;
    int rank =
        rerank(loader, key, words->items[0], wg_profile_names, wg_value_choice(*profile, wg_profile_names));
    if (rank >= 0)
        *profile = wg_profile_names[rank];
    return WG_MIN(rank, 0);
}

static int set_switch(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    static const char *const modes[] = {"quarantine", "deny", NULL};
    static const char *const coherences[] = {"cached", "exact", NULL};
    static const char *const histories[] = {"report", "hold", NULL};
    const char *const *choices = wg_streq(key->name, "mode")      ? modes
                                 : wg_streq(key->name, "history") ? histories
                                                                  : coherences;
    bool *on = field_of(loader, key);
    int rank = rerank(loader, key, words->items[0], choices, *on);
    if (rank >= 0)
        *on = rank;
    return WG_MIN(rank, 0);
}

static int set_text(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    if (words->count > 1)
        return wg_fail(loader->error, -EINVAL, "'%s' takes one name; quote a name that has spaces",
                       key->name);
    *(const char **)field_of(loader, key) = wg_policy_keep(loader->policy, words->items[0]);
    return 0;
}

static bool is_wholly_quoted(const char *text) {
    const char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    return close && !close[1];
}

static int set_command(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    if (is_wholly_quoted(words->items[0]) && strchr(words->items[0], ' '))
        return wg_fail(loader->error, -EINVAL,
                       "the shell would take all of this for a program's name; drop the quotes, and write a "
                       "space in a name as '\\ '");
    return set_text(loader, key, words);
}

static int set_amount(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    const char *text = words->items[0], *example = "a size such as 512M or 2G";
    bool can_be_off = key->target != FIELD(settings.undo_seconds) && key->target != FIELD(settings.log_bytes);
    int64_t amount = 0;
    int r = 0;
    if (key->target == FIELD(settings.undo_seconds)) {
        example = "a time such as 12h or 7d";
        r = wg_parse_seconds(text, &amount);
    } else if (strcasecmp(text, "off") != 0) {
        r = wg_parse_bytes(text, &amount);
        if (key->target == FIELD(settings.quota_files)) {
            example = "a number such as 10000";
            r = text[strspn(text, "0123456789")] ? -EINVAL : r;
        }
    }
    if (r < 0 || (amount == 0 && !can_be_off))
        return wg_fail(loader->error, -EINVAL, "'%.80s' is %s for '%s'; give %s", text,
                       r == -EINVAL ? "not valid" : "out of range", key->name, example);
    *(int64_t *)field_of(loader, key) = amount;
    return 0;
}

static int parse_limit(const wg_loader *loader, const key_spec *key, const char *text, int64_t *amount) {
    const char *example = "a number such as 500";
    int r = -EINVAL;
    if (key->target == FIELD(settings.timeout_seconds)) {
        example = "a time such as 90s, 30m or 2h";
        r = wg_parse_seconds(text, amount);
    } else if (key->target == FIELD(settings.memory_bytes)) {
        example = "a size of at least 16M, such as 512M or 4G";
        r = wg_parse_bytes(text, amount) ?: *amount < LEAST_MEMORY ? -ERANGE : 0;
    } else if (!text[strspn(text, "0123456789")]) {
        r = wg_parse_bytes(text, amount) ?: *amount > MOST_PROCESSES ? -ERANGE : 0;
    }
    if (r == 0 && *amount > 0)
        return 0;
    return wg_fail(loader->error, -EINVAL, "'%.80s' is %s for '%s'; give %s, or 'off'", text,
                   r == -EINVAL ? "not valid" : "out of range", key->name, example);
}

/* Any layer may lower a run's limit. */
static int set_limit(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    int64_t *limit = field_of(loader, key), amount = 0;
    if (strcasecmp(words->items[0], "off") != 0 && parse_limit(loader, key, words->items[0], &amount) < 0)
        return -EINVAL;
    bool loosens = *limit > 0 && (amount == 0 || amount > *limit);
    if (loosens && loader->layer == WG_LAYER_REPOSITORY)
        return 0;
    int r = loosens ? wg_loader_check_lock(loader, key->name) : 0;
    if (r == 0)
        *limit = amount;
    return r;
}

static int add_to_list(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    WG_STRV_EACH(word, words) {
        wg_autofree char *checked = key->check(word, loader->error);
        if (!checked)
            return -EINVAL;
        wg_strv_add_unique(field_of(loader, key), checked);
    }
    return 0;
}

/* A forward reaches a host, so the lock on hosts binds it too. */
static int add_forwards(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    return wg_loader_check_lock(loader, "allow-host") ?: add_to_list(loader, key, words);
}

/* A copy shows a file, so the lock on showing files binds it too. */
static int add_setup(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    return wg_loader_check_lock(loader, "ro") ?: add_to_list(loader, key, words);
}

/* Off is the stricter for the host, but takes the user's deny rules from the agent. So a repository has no
 * say. */
static int set_copy_setup(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    int choice = choose(loader, key->name, words->items[0], (const char *const[]){"on", "off", NULL});
    if (choice >= 0)
        loader->policy->settings.no_setup = choice;
    return WG_MIN(choice, 0);
}

/* The field says whether a service of the broker differs from its default. Only signing is off by default. */
static int set_service(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    int is_off = choose(loader, key->name, words->items[0], (const char *const[]){"on", "off", NULL});
    if (is_off >= 0)
        *(bool *)field_of(loader, key) = key->target == FIELD(settings.signs) ? !is_off : is_off;
    return WG_MIN(is_off, 0);
}

static int add_locks(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    (void)key;
    WG_STRV_EACH(word, words) {
        wg_autofree char *name = wg_strdup(word);
        wg_ini_lower(name);
        wg_map_put(&loader->new_locks, name, (void *)wg_loader_origin(loader));
    }
    return 0;
}

static int set_why(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    (void)key;
    const char *text = words->items[0];
    wg_autofree char *why = is_wholly_quoted(text) ? wg_strndup(text + 1, strlen(text) - 2) : wg_strdup(text);
    loader->rule->rule.why = wg_policy_keep(loader->policy, why);
    return 0;
}

static int set_danger(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    int rank = choose(loader, key->name, words->items[0], (const char *const[]){"1", "2", "3", NULL});
    if (rank >= 0)
        loader->rule->rule.danger = rank + 1;
    return WG_MIN(rank, 0);
}

static int set_trait(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    int trait =
        choose(loader, key->name, words->items[0], (const char *const[]){"environment", "cache", NULL});
    if (trait >= 0)
        *(trait == 0 ? &loader->rule->rule.environment : &loader->rule->rule.cache) = true;
    return WG_MIN(trait, 0);
}

/* A `guard` or `private` line outside any [rule] is a rule of its own, named after its layer. */
static wg_rule_record *rule_of_line(const wg_loader *loader, wg_effect effect) {
    static const char *const names[] = {"built-in", "system-policy", "user-policy", "workspace-policy",
                                        "command-line"};
    if (loader->rule || effect > WG_DO_PRIVATE)
        return loader->rule;
    wg_rule_record *record = wg_loader_add_rule(loader, names[loader->layer]);
    if (effect == WG_DO_PRIVATE)
        record->rule.why = "The policy keeps this in the agent's view alone.";
    return record;
}

static int add_pattern(wg_loader *loader, wg_pattern pattern, const char *text) {
    if (loader->policy->pattern_count >= MOST_PATTERNS)
        return wg_fail(loader->error, -E2BIG, "the policy has more than %d patterns; guard whole folders",
                       MOST_PATTERNS);
    int r = wg_glob_compile(text, &pattern.glob, loader->error);
    if (r == 0)
        wg_policy_add_pattern(loader->policy, pattern);
    return r;
}

/* The pattern with its brackets as plain characters, as in the route app/[slug]. NULL if it has none. */
static char *with_plain_brackets(const char *text) {
    wg_auto(wg_buf) plain = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '[')
            wg_buf_putc(&plain, '\\');
        else if (*at == '\\' && at[1])
            wg_buf_putc(&plain, *at++);
        wg_buf_putc(&plain, *at);
    }
    return plain.len > strlen(text) && plain.len <= WG_PATTERN_BYTES ? wg_buf_take(&plain) : NULL;
}

/* Where a pattern that tightens can be read in two ways, both hold. */
static int add_readings(wg_loader *loader, wg_pattern pattern, const char *text) {
    if (wg_effect_is_for_files(pattern.effect) && wg_ends_with(text, "/"))
        return wg_fail(loader->error, -EINVAL,
                       "'%.200s' names a folder, but this key takes files; write '%.200s**'", text, text);
    wg_autofree char *relative = NULL;
    int r = wg_loader_check_absolute(loader, text, &relative) ?: add_pattern(loader, pattern, text);
    if (r < 0 || loader->layer == WG_LAYER_BUILTIN || !wg_effect_tightens(pattern.effect))
        return r;
    wg_autofree char *plain = with_plain_brackets(text);
    return (relative ? add_pattern(loader, pattern, relative) : 0)
               ?: (plain ? add_pattern(loader, pattern, plain) : 0);
}

static int add_each_pattern(wg_loader *loader, wg_effect effect, char *const *texts, const char *judge) {
    wg_rule_record *record = rule_of_line(loader, effect);
    if (record) {
        record->guards |= effect <= WG_DO_PRIVATE_UNTRACKED;
        record->judges |= judge != NULL;
    }
    wg_pattern pattern = {.effect = effect, .layer = loader->layer, .rule = record, .judge = judge};
    int r = 0;
    for (; r == 0 && texts && *texts; texts++)
        r = add_readings(loader, pattern, *texts);
    return r;
}

static int add_patterns(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    return add_each_pattern(loader, (wg_effect)key->target, words->items, NULL);
}

/* The model asks about a file that the host reads from the home folder under the name ~/NAME. */
static int add_home(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    (void)key;
    wg_auto(wg_strv) patterns = {0};
    WG_STRV_EACH(word, words)
        wg_strv_consume(&patterns,
                        wg_format("/~/%.*s", (int)strlen(word) - (wg_ends_with(word, "/**") ? 3 : 0), word));
    return add_each_pattern(loader, WG_DO_GUARD, patterns.items, NULL);
}

static int add_judged(wg_loader *loader, const key_spec *key, const wg_strv *words) {
    const wg_strv *judges = wg_map_get(&loader->policy->section_names, "judge");
    int judge = choose(loader, key->name, words->items[0], (const char *const *)judges->items);
    if (judge < 0)
        return judge;
    if (words->count < 2)
        return wg_fail(loader->error, -EINVAL, "'judge' takes the judge's name and then patterns");
    return add_each_pattern(loader, WG_DO_JUDGE, words->items + 1, judges->items[judge]);
}

static const key_spec keys[] = {
    {"profile", IN_POLICY | SINGLE | RANKED, set_profile},
    {"mode", IN_POLICY | SINGLE | RANKED, set_switch, FIELD(settings.deny)},
    {"coherence", IN_POLICY | SINGLE | RANKED, set_switch, FIELD(settings.exact)},
    {"history", IN_POLICY | SINGLE | RANKED, set_switch, FIELD(settings.holds_history)},
    {"guard", IN_POLICY | IN_RULE | TIGHTENS, add_patterns, WG_DO_GUARD},
    {"guard-file", IN_POLICY | IN_RULE | TIGHTENS, add_patterns, WG_DO_GUARD_FILE},
    {"allow", IN_POLICY, add_patterns, WG_DO_ALLOW},
    {"private", IN_POLICY | IN_RULE, add_patterns, WG_DO_PRIVATE},
    {"packages", IN_POLICY, add_patterns, WG_DO_PACKAGES},
    {"hide", IN_POLICY | TIGHTENS, add_patterns, WG_DO_HIDE},
    {"hide-file", IN_POLICY | TIGHTENS, add_patterns, WG_DO_HIDE_FILE},
    {"hide-by-content", IN_POLICY | TIGHTENS, add_patterns, WG_DO_HIDE_BY_CONTENT},
    {"reveal", IN_POLICY, add_patterns, WG_DO_REVEAL},
    {"inert-key", IN_POLICY, add_to_list, FIELD(settings.inert_keys), wg_value_config_key},
    {"system-path", IN_POLICY, add_to_list, FIELD(system_paths), wg_value_path},
    {"notify", IN_POLICY | SINGLE | TEXT, set_command, FIELD(settings.notify)},
    {"allow-host", IN_POLICY, add_to_list, FIELD(settings.allow_hosts), wg_value_host},
    {"env", IN_POLICY, add_to_list, FIELD(settings.pass_env), wg_value_variable},
    {"ro", IN_POLICY, add_to_list, FIELD(settings.read_only), wg_value_path},
    {"forward", IN_POLICY, add_forwards, FIELD(settings.forwards), wg_value_forward},
    {"setup", IN_POLICY, add_setup, FIELD(settings.setup), wg_value_in_home},
    {"copy-setup", IN_POLICY | SINGLE, set_copy_setup},
    {"fetch", IN_POLICY | SINGLE, set_service, FIELD(settings.no_fetch)},
    {"push", IN_POLICY, add_to_list, FIELD(settings.pushes), wg_value_branches},
    {"ask-push", IN_POLICY | SINGLE, set_service, FIELD(settings.no_push_questions)},
    {"ask-host", IN_POLICY | SINGLE, set_service, FIELD(settings.no_host_questions)},
    {"sign", IN_POLICY | SINGLE, set_service, FIELD(settings.signs)},
    {"key", IN_POLICY, add_to_list, FIELD(settings.keys), wg_value_key},
    {"timeout", IN_POLICY | SINGLE | RANKED, set_limit, FIELD(settings.timeout_seconds)},
    {"memory", IN_POLICY | SINGLE | RANKED, set_limit, FIELD(settings.memory_bytes)},
    {"processes", IN_POLICY | SINGLE | RANKED, set_limit, FIELD(settings.processes)},
    {"undo-size", IN_POLICY | SINGLE, set_amount, FIELD(settings.undo_bytes)},
    {"undo-expiry", IN_POLICY | SINGLE, set_amount, FIELD(settings.undo_seconds)},
    {"undo-skip", IN_POLICY, add_patterns, WG_DO_SKIP_UNDO},
    {"log-size", IN_POLICY | SINGLE, set_amount, FIELD(settings.log_bytes)},
    {"read-ahead", IN_POLICY | SINGLE, set_amount, FIELD(settings.read_ahead_bytes)},
    {"quota-size", IN_POLICY | SINGLE | SYSTEM_KEEPS, set_amount, FIELD(settings.quota_bytes)},
    {"quota-files", IN_POLICY | SINGLE | SYSTEM_KEEPS, set_amount, FIELD(settings.quota_files)},
    {"approvers", IN_POLICY | SINGLE | SYSTEM_KEEPS, set_text, FIELD(settings.approvers)},
    {"lock", IN_POLICY, add_locks},
    {"why", IN_RULE | SINGLE | TEXT | TIGHTENS, set_why},
    {"danger", IN_RULE | SINGLE | TIGHTENS, set_danger},
    {"trait", IN_RULE | BUILTIN, set_trait},
    {"guard-if-run", IN_RULE | BUILTIN, add_patterns, WG_DO_GUARD_IF_RUN},
    {"home", IN_RULE | BUILTIN, add_home},
    {"judge", IN_RULE, add_judged},
    {"group", IN_RULE, add_patterns, WG_DO_GROUP},
    {"except", IN_RULE, add_patterns, WG_DO_EXCEPT},
    {"afresh", IN_RULE, add_patterns, WG_DO_AFRESH},
    {"private-inside", IN_RULE, add_patterns, WG_DO_PRIVATE_INSIDE},
    {"private-untracked", IN_RULE, add_patterns, WG_DO_PRIVATE_UNTRACKED},
};

bool wg_keys_has(const char *name) {
    for (size_t i = 0; i < WG_COUNT(keys); i++)
        if (wg_streq(keys[i].name, name))
            return true;
    return false;
}

void wg_keys_lockable(wg_strv *names) {
    for (size_t i = 0; i < WG_COUNT(keys); i++)
        if ((keys[i].traits & (IN_POLICY | TIGHTENS)) == IN_POLICY && keys[i].apply != add_locks)
            wg_strv_add(names, keys[i].name);
}

/* Returns NULL, and says why, unless the key belongs in this section. */
static const key_spec *find_key(const wg_loader *loader, const char *name) {
    unsigned place = loader->rule ? IN_RULE : IN_POLICY;
    const char *heading = wg_streq(name, "path") ? "[workspace]" : NULL;
    for (const key_spec *key = keys; key < keys + WG_COUNT(keys); key++) {
        if (!wg_streq(key->name, name))
            continue;
        if (key->traits & place)
            return key;
        heading = loader->rule ? "[policy]" : "[rule NAME]";
    }
    if (heading) {
        wg_error_set(loader->error, "'%s' belongs under a %s heading", name, heading);
        return NULL;
    }
    wg_auto(wg_strv) known = {0};
    for (size_t i = 0; i < WG_COUNT(keys); i++)
        if ((keys[i].traits & (place | BUILTIN)) == place)
            wg_strv_add(&known, keys[i].name);
    wg_loader_unknown(loader, "key", name, &known);
    return NULL;
}

static int check_builtin(const wg_loader *loader, const char *key) {
    if (loader->layer == WG_LAYER_BUILTIN)
        return 0;
    return wg_fail(loader->error, -EPERM,
                   "only the built-in profile can use '%s'; name the files with 'guard'", key);
}

static int check_permitted(const wg_loader *loader, const key_spec *key) {
    const wg_rule_record *record = loader->rule;
    if (key->traits & BUILTIN)
        return check_builtin(loader, key->name);
    if (loader->layer == WG_LAYER_REPOSITORY && !loader->selected_by && !(key->traits & (TIGHTENS | RANKED)))
        return wg_loader_refuse_loosening(loader, key->name);
    bool adds_guard = (key->traits & TIGHTENS) && key->apply == add_patterns;
    if (record && !adds_guard && !wg_rule_yields_to(record, loader->layer))
        return wg_fail(loader->error, -EPERM, "the rule '%s' is locked by %s, so only 'guard' can add to it",
                       record->rule.name, record->lock_origin);
    /* rerank() minds the lock on a ranked key, and the lock called "judge" is on the sections of that kind.
     */
    return (key->traits & RANKED) || key->apply == add_judged ? 0 : wg_loader_check_lock(loader, key->name);
}

/* Two different values for one key are a mistake, whichever would win. */
static int note_single(wg_loader *loader, const key_spec *key, const char *value) {
    wg_autofree char *name = wg_format("%s/%s", loader->rule ? loader->rule->rule.name : "", key->name);
    const char *earlier = wg_map_get(&loader->given, name);
    if (earlier && strcasecmp(earlier, value) != 0)
        return wg_fail(loader->error, -EINVAL, "'%s' is already set to '%.200s'; keep one of the two",
                       key->name, earlier);
    wg_map_put(&loader->given, name, (void *)wg_policy_keep(loader->policy, value));
    if ((key->traits & SYSTEM_KEEPS) && loader->layer == WG_LAYER_SYSTEM)
        wg_map_put(&loader->new_locks, key->name, (void *)wg_loader_origin(loader));
    return 0;
}

static int read_value(wg_loader *loader, const key_spec *key, const wg_ini_entry *entry, wg_strv *words) {
    int r = 0;
    if (loader->layer == WG_LAYER_FLAGS && !loader->selected_by) /* the shell has split it already */
        wg_strv_split(words, entry->lines.items[0], "");
    else
        r = (key->traits & TEXT ? wg_ini_text : wg_ini_words)(entry, words, loader->error);
    if (r < 0)
        return r;
    if (words->count == 0)
        return wg_fail(loader->error, -EINVAL, "'%s' has no value; give one or remove the line", key->name);
    if (!(key->traits & SINGLE))
        return 0;
    wg_autofree char *joined = wg_strv_join(words, " ");
    if (key->apply != set_text) { /* "512 M" is one value, and "deny please" a wrong one */
        wg_strv_clear(words);
        wg_strv_add(words, joined);
    }
    return loader->layer == WG_LAYER_FLAGS ? 0 : note_single(loader, key, joined);
}

int wg_keys_apply(wg_loader *loader, const wg_ini_entry *entry) {
    if (loader->rule && wg_is_one_of(entry->key, WG_CATALOGUE_KEYS))
        return check_builtin(loader, entry->key);
    wg_auto(wg_strv) words = {0};
    const key_spec *key = find_key(loader, entry->key);
    int r = key ? check_permitted(loader, key) : -EINVAL;
    if (r == 0)
        r = read_value(loader, key, entry, &words);
    return r < 0 ? r : key->apply(loader, key, &words);
}
