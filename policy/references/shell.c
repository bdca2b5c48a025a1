#include "shell.h"

/* A line that is longer is listed in pieces, so that its end cannot scroll out of sight. */
#define LONG_LINE 100

static void read_commands(wg_shell *shell, bool nested);

static void skip_blanks(wg_shell *shell) {
    while (wg_after(shell->at += strspn(shell->at, " \t"), "\\\n"))
        shell->at += 2;
}

static bool accept(wg_shell *shell, const char *token) {
    const char *rest = wg_after(shell->at, token);
    if (rest)
        shell->at = rest;
    return rest;
}

/* Moves past the next word if it is one of the `keywords`. */
static bool accept_keyword(wg_shell *shell, const char *keywords) {
    char word[sizeof("function")] = "";
    size_t length = 0;
    for (; !strchr(" \t\n;&|<>()", shell->at[length]); length++) {
        if (length == sizeof(word) - 1)
            return false;
        word[length] = shell->at[length];
    }
    bool found = length > 0 && wg_is_one_of(word, keywords);
    shell->at += found ? length : 0;
    return found;
}

static void list_so_far(wg_shell *shell) {
    if (shell->unlisted) {
        wg_reader_list(shell->reader, shell->unlisted, (size_t)(shell->at - shell->unlisted));
        shell->unlisted = shell->at;
    }
}

static void skip_comment(wg_shell *shell) {
    list_so_far(shell);
    shell->at = strchrnul(shell->at, '\n');
    if (shell->unlisted)
        shell->unlisted = shell->at;
}

static void follow_input(wg_reader *reader, const char *format, const char *text) {
    if (format && wg_streq(format, "shell"))
        wg_follow_inline(reader, text);
}

static void read_heredoc(wg_shell *shell, const wg_heredoc *heredoc) {
    const char *start = shell->at, *end = start;
    for (bool closed = false; !closed && *shell->at;) {
        const char *line = shell->at + strspn(shell->at, heredoc->indented ? "\t" : "");
        shell->at = strchrnul(line, '\n');
        size_t length = (size_t)(shell->at - line);
        closed = strncmp(line, heredoc->delimiter, length) == 0 && !heredoc->delimiter[length];
        shell->at += *shell->at != '\0';
        end = closed ? end : shell->at;
        list_so_far(shell);
    }
    wg_autofree char *text = wg_strndup(start, (size_t)(end - start));
    wg_auto(wg_buf) expanded = {0};
    if (!heredoc->quoted)
        wg_shell_expand(shell->reader, text, &expanded);
    follow_input(shell->reader, heredoc->format, heredoc->quoted ? text : wg_buf_str(&expanded));
}

static void end_line(wg_shell *shell) {
    shell->at++;
    list_so_far(shell);
    wg_heredoc pending[WG_SHELL_HEREDOCS];
    size_t count = shell->heredoc_count;
    memcpy(pending, shell->heredocs, count * sizeof(*pending));
    shell->heredoc_count = 0;
    for (size_t i = 0; i < count; i++) {
        read_heredoc(shell, &pending[i]);
        free(pending[i].delimiter);
    }
}

/* Reads words up to the `closer`, or the end of the command if there is none. Nothing here is a program. */
static void read_words(wg_shell *shell, const char *closer, wg_strv *words) {
    for (skip_blanks(shell);
         *shell->at && !(closer ? accept(shell, closer) : strchr(";\n", *shell->at) != NULL);
         skip_blanks(shell)) {
        if (*shell->at == '#' && !(closer && *closer == ']'))
            skip_comment(shell);
        else if (strchr("\n;&|<>()", *shell->at))
            shell->at++;
        else
            wg_shell_word(shell, true, words);
    }
}

static void skip_words(wg_shell *shell, const char *closer) {
    wg_auto(wg_strv) words = {0};
    read_words(shell, closer, &words);
}

static char *read_one_word(wg_shell *shell) {
    wg_auto(wg_strv) word = {0};
    skip_blanks(shell);
    wg_shell_word(shell, false, &word);
    return wg_strdup(word.items[0]);
}

static void read_assignment(wg_shell *shell) {
    wg_autofree char *name = wg_strndup(shell->at, strspn(shell->at, WG_IDENTIFIER));
    shell->at += strlen(name);
    wg_auto(wg_strv) words = {0};
    const char *old = accept(shell, "+") ? wg_shell_variable(shell->reader, name) : NULL;
    if (old)
        wg_strv_add(&words, old);
    bool array = accept(shell, "=(");
    if (array)
        read_words(shell, ")", &words);
    else if (accept(shell, "="))
        wg_shell_word(shell, false, &words);
    wg_autofree char *value = wg_strv_join(&words, array ? " " : "");
    wg_shell_assign(shell, name, value);
}

static bool at_assignment(const wg_shell *shell, const wg_strv *words) {
    const char *end = shell->at + strspn(shell->at, WG_IDENTIFIER);
    return end > shell->at && (*end == '=' || wg_after(end, "+=")) &&
           (words->count == 0 || wg_is_one_of(words->items[0], "export local declare readonly typeset"));
}

/* The format of the program that a command reads from its standard input, or NULL if that is mere data. */
static const char *input_format(const wg_strv *words) {
    for (size_t i = 1; i < words->count && !wg_streq(words->items[i], "--"); i++)
        if (*words->items[i] != '-')
            return NULL;
    return words->count ? wg_catalogue_interpreter_format(words->items[0]) : NULL;
}

static void add_heredoc(wg_shell *shell, const char *format) {
    wg_heredoc heredoc = {.indented = accept(shell, "-"), .format = format};
    const char *start = shell->at;
    heredoc.delimiter = read_one_word(shell);
    for (; start < shell->at; start++)
        heredoc.quoted |= strchr("'\"\\", *start) != NULL;
    if (shell->heredoc_count < WG_SHELL_HEREDOCS) {
        shell->heredocs[shell->heredoc_count++] = heredoc;
    } else {
        wg_reader_exceed(shell->reader);
        free(heredoc.delimiter);
    }
}

static void read_redirection(wg_shell *shell, wg_strv *words) {
    if (shell->at[1] == '(') {
        shell->at++;
        wg_shell_subshell(shell, NULL);
        wg_strv_add(words, WG_UNKNOWN);
        return;
    }
    bool text = accept(shell, "<<<"), input = *shell->at == '<' && shell->at[1] != '&';
    const char *format =
        (text || input) && wg_reader_spend(shell->reader, words->count) ? input_format(words) : NULL;
    if (!text && accept(shell, "<<")) {
        add_heredoc(shell, format);
        return;
    }
    shell->at += strspn(shell->at, "<>&|");
    wg_autofree char *word = read_one_word(shell);
    if (text)
        follow_input(shell->reader, format, word);
    else if (format)
        wg_reader_file(shell->reader, word, format);
}

/* `cat script | sh` */
static void follow_pipe(wg_shell *shell, const wg_strv *words) {
    wg_args left = wg_args_of(&shell->piped);
    const char *format = wg_streq(wg_arg(left, 0), "cat") ? input_format(words) : NULL;
    for (size_t i = 1; format && i < left.count; i++)
        wg_reader_file(shell->reader, left.items[i], format);
    for (size_t i = 0; format && i < shell->heredoc_count; i++)
        shell->heredocs[i].format = format;
}

/* `eval "$(cat script)"` and `sh -c "$(cat script)"`. The command's own files begin at `first`. */
static void follow_printed(wg_shell *shell, const wg_strv *words, size_t first) {
    wg_args args = wg_args_of(words);
    const char *format = wg_streq(wg_arg(args, 0), "eval") ? "shell"
                         : *wg_arg(args, 1) == '-' && words->count == 3
                             ? wg_catalogue_interpreter_format(args.items[0])
                             : NULL;
    for (size_t i = first; format && i < shell->reader->printed.count; i++)
        wg_reader_file(shell->reader, shell->reader->printed.items[i], format);
    for (size_t i = 1; shell->output && wg_streq(wg_arg(args, 0), "cat") && i < args.count; i++)
        if (wg_reader_spend(shell->reader, 64 + strlen(shell->reader->cwd)))
            wg_strv_consume(&shell->reader->printed, wg_reader_absolute(shell->reader, args.items[i]));
}

static void read_simple_command(wg_shell *shell) {
    wg_auto(wg_strv) words = {0};
    size_t printed = shell->reader->printed.count;
    for (; !strchr("\n;&|()#", *shell->at) || wg_after(shell->at, "&>"); skip_blanks(shell)) {
        const char *sign = shell->at + (*shell->at == '&' ? 1 : strspn(shell->at, "0123456789"));
        if (*sign == '<' || *sign == '>') {
            shell->at = sign;
            read_redirection(shell, &words);
        } else if (at_assignment(shell, &words)) {
            read_assignment(shell);
        } else {
            wg_shell_word(shell, true, &words);
        }
    }
    if (words.count == 1 && accept(shell, "()")) {
        free(shell->function);
        shell->function = wg_strdup(words.items[0]);
        return;
    }
    follow_pipe(shell, &words);
    follow_printed(shell, &words, printed);
    wg_shell_run(shell, wg_args_of(&words));
    wg_strv_clear(&shell->piped);
    if (*shell->at == '|' && shell->at[1] != '|') {
        shell->piped = words;
        words = (wg_strv){0};
    }
}

/* Past so many choices, a folder that does not exist is none: n optional `cd`s could make 2^n of them. */
#define FREE_CHOICES 32

/* At `place` the script may be in one of the `folders` in place of the current one. */
static void fork_folders(wg_reader *reader, const char *place, const wg_strv *folders) {
    wg_forks *forks = reader->forks;
    if (!forks)
        return;
    WG_STRV_EACH(folder, folders) {
        wg_autofree char *choice = wg_format("%s\n%s", place, folder);
        if (!wg_streq(folder, reader->cwd) && !wg_map_has(&forks->known, choice) &&
            (forks->choices.count < FREE_CHOICES || wg_reader_mode(reader, folder)) &&
            wg_map_put(&forks->known, choice, NULL))
            wg_strv_add(&forks->choices, choice);
    }
    const char *rest = forks->chosen ? wg_after(forks->chosen, place) : NULL;
    if (rest && *rest == '\n')
        wg_reader_chdir(reader, rest + 1);
}

static void fork_here(wg_shell *shell, const wg_strv *folders) {
    wg_autofree char *place =
        folders->count ? wg_format("%zu %td", shell->length, shell->end - shell->at) : NULL;
    if (place)
        fork_folders(shell->reader, place, folders);
}

static void note_end(wg_reader *reader, wg_strv *ends, const char *folder) {
    if ((ends->count == 0 || !wg_streq(ends->items[ends->count - 1], folder)) &&
        wg_reader_spend(reader, 64 + strlen(folder)))
        wg_strv_add(ends, folder);
}

static void clear_list(wg_and_or *list) {
    free(list->start);
    free(list->before);
    wg_strv_clear(&list->ends);
    *list = (wg_and_or){0};
}

static void begin_command(wg_shell *shell) {
    wg_and_or *list = &shell->list;
    free(list->before);
    list->before = wg_strdup(shell->reader->cwd);
    list->start = list->start ?: wg_strdup(list->before);
    list->goes_on = false;
    wg_reader_spend(shell->reader, strlen(list->before));
}

/* After `cd web || true` or `cd web || cd app` the script goes on, where after `|| die` it does not. */
static void continue_list(wg_shell *shell, bool on_failure) {
    wg_and_or *list = &shell->list;
    note_end(shell->reader, &list->ends, shell->reader->cwd);
    list->goes_on = true;
    const char *at = shell->at;
    shell->at += strspn(at, " \t\n\\");
    if (on_failure && list->before && !wg_streq(list->before, shell->reader->cwd) &&
        accept_keyword(shell, "true : cd pushd echo")) {
        wg_reader_chdir(shell->reader, list->before);
        free(wg_take(list->start));
        list->start = wg_strdup("");
    }
    shell->at = at;
}

/* `[ -d web ] && cd web` ends in one of two folders, but `cd web && make && cd ..` is taken to come back. */
static void end_list(wg_shell *shell) {
    if (shell->list.start && !wg_streq(shell->list.start, shell->reader->cwd))
        fork_here(shell, &shell->list.ends);
    clear_list(&shell->list);
}

static wg_block *open_block(wg_shell *shell) {
    if (shell->block_count == WG_COUNT(shell->blocks)) {
        wg_reader_exceed(shell->reader);
        return NULL;
    }
    wg_block *block = &shell->blocks[shell->block_count++];
    *block = (wg_block){.cwd = wg_reader_absolute(shell->reader, "."),
                        .function = shell->function,
                        .optional = shell->at[-1] != '{',
                        .outer = shell->list,
                        .body = shell->at};
    shell->list = (wg_and_or){0};
    block->name = wg_take(shell->function);
    return block;
}

/* Each branch starts in the folder that the first one did. */
static void start_branch(wg_shell *shell) {
    if (shell->block_count > 0)
        wg_reader_chdir(shell->reader, shell->blocks[shell->block_count - 1].cwd);
}

/* With `is_last`, one of the branches is sure to run. */
static void start_other_branch(wg_shell *shell, bool is_last) {
    wg_block *block = shell->block_count > 0 ? &shell->blocks[shell->block_count - 1] : NULL;
    if (block) {
        note_end(shell->reader, &block->ends, shell->reader->cwd);
        block->optional &= !is_last;
    }
    start_branch(shell);
}

/* After `if ...; then cd web; fi`, the script is in one of two folders. */
static void join_branches(wg_shell *shell, wg_block *block) {
    if (block->optional)
        note_end(shell->reader, &block->ends, block->cwd);
    fork_here(shell, &block->ends);
}

static void drop_block(wg_shell *shell) {
    wg_block *block = &shell->blocks[--shell->block_count];
    free(block->cwd);
    wg_strv_clear(&block->ends);
    clear_list(&shell->list);
    shell->list = block->outer;
    free(block->name);
    wg_strv_clear(&block->values);
}

/* The body of a `for` is read once for each value, until that threatens the rest of the script's budget. */
static bool repeat_loop(wg_shell *shell, wg_block *loop) {
    wg_reader *reader = shell->reader;
    if (loop->next == loop->values.count || reader->commands)
        return false;
    if (reader->spent > WG_READER_BUDGET / 2) {
        wg_reader_exceed(reader);
        return false;
    }
    wg_reader_spend(reader, (size_t)(shell->at - loop->body));
    wg_map_put(&reader->variables, loop->name, wg_strdup(loop->values.items[loop->next++]));
    shell->at = loop->body;
    start_branch(shell);
    return true;
}

/* A call can add something to the first reading only if the function has a use for its arguments, or
 * leaves its caller in another folder. */
static void keep_function(wg_shell *shell, const char *name, const char *start, bool moves) {
    wg_autofree char *body = wg_strndup(start, (size_t)(shell->at - start));
    if (wg_reader_spend(shell->reader, strlen(body)) && (moves || strstr(body, "$1") || strstr(body, "${1")))
        wg_map_put(&shell->reader->functions, name, wg_take(body));
}

static void close_block(wg_shell *shell) {
    if (shell->block_count <= shell->block_floor)
        return;
    wg_block *block = &shell->blocks[shell->block_count - 1];
    if (repeat_loop(shell, block))
        return;
    if (block->function) {
        keep_function(shell, block->name, block->body, !wg_streq(block->cwd, shell->reader->cwd));
        start_branch(shell);
    }
    join_branches(shell, block);
    drop_block(shell);
}

static void read_for(wg_shell *shell) {
    wg_autofree char *name = read_one_word(shell);
    wg_auto(wg_strv) values = {0};
    skip_blanks(shell);
    if (accept_keyword(shell, "in"))
        read_words(shell, NULL, &values);
    wg_map_remove(&shell->reader->variables, name);
    wg_block *loop = open_block(shell);
    if (!loop)
        return;
    free(loop->name);
    *loop = (wg_block){
        .cwd = loop->cwd, .outer = loop->outer, .name = wg_take(name), .body = shell->at, .values = values};
    values = (wg_strv){0};
    repeat_loop(shell, loop);
}

/* After `case WORD in` and after each `;;`. */
static void read_patterns(wg_shell *shell) {
    for (skip_blanks(shell); *shell->at == '\n' || *shell->at == '#'; skip_blanks(shell)) {
        if (*shell->at == '#')
            skip_comment(shell);
        else
            end_line(shell);
    }
    if (accept_keyword(shell, "esac")) {
        close_block(shell);
    } else {
        start_branch(shell);
        skip_words(shell, ")");
    }
}

static void read_case(wg_shell *shell) {
    free(read_one_word(shell));
    shell->at += strspn(shell->at, " \t\n");
    open_block(shell);
    if (accept_keyword(shell, "in"))
        read_patterns(shell);
}

static void read_command(wg_shell *shell) {
    if (accept_keyword(shell, "if while until {")) {
        open_block(shell);
    } else if (accept_keyword(shell, "else")) {
        start_other_branch(shell, true);
    } else if (accept_keyword(shell, "elif")) {
        start_other_branch(shell, false);
    } else if (accept_keyword(shell, "fi done esac }")) {
        close_block(shell);
    } else if (accept_keyword(shell, "for select")) {
        read_for(shell);
    } else if (accept_keyword(shell, "case")) {
        read_case(shell);
    } else if (accept_keyword(shell, "[[")) {
        skip_words(shell, "]]");
    } else if (accept_keyword(shell, "function")) {
        char *name = read_one_word(shell);
        free(shell->function);
        shell->function = name;
    } else if (!accept_keyword(shell, "then do !")) {
        read_simple_command(shell);
    }
}

/* It may be the body of a function, or the `()` of `function name ()`. */
static void read_subshell(wg_shell *shell) {
    const char *start = shell->at;
    wg_autofree char *function = wg_after(start, "()") ? NULL : wg_take(shell->function);
    wg_shell_subshell(shell, shell->output);
    if (function)
        keep_function(shell, function, start, false);
}

static void read_operator(wg_shell *shell) {
    if (accept(shell, "&&"))
        continue_list(shell, false);
    else if (accept(shell, "||"))
        continue_list(shell, true);
    else if (!accept(shell, "|&") && *shell->at++ != '|')
        end_list(shell);
}

static void read_commands(wg_shell *shell, bool nested) {
    for (skip_blanks(shell); *shell->at && wg_reader_spend(shell->reader, 8); skip_blanks(shell)) {
        if (*shell->at == '#') {
            skip_comment(shell);
        } else if (*shell->at == '\n') {
            if (!shell->list.goes_on)
                end_list(shell);
            end_line(shell);
        } else if (accept(shell, ";;&") || accept(shell, ";;") || accept(shell, ";&")) {
            end_list(shell);
            start_other_branch(shell, false);
            read_patterns(shell);
        } else if (strchr(";&|", *shell->at)) {
            read_operator(shell);
            if (shell->unlisted && shell->at - shell->unlisted > LONG_LINE)
                list_so_far(shell);
        } else if (wg_after(shell->at, "((")) {
            begin_command(shell);
            wg_shell_arithmetic(shell);
        } else if (*shell->at == '(') {
            begin_command(shell);
            read_subshell(shell);
        } else if (!accept(shell, ")")) {
            begin_command(shell);
            read_command(shell);
        } else if (nested) {
            return;
        }
    }
    shell->reader->incomplete |= nested;
    shell->at += strlen(shell->at);
}

void wg_shell_subshell(wg_shell *shell, wg_buf *output) {
    if (!wg_reader_descend(shell->reader)) {
        shell->at += strlen(shell->at);
        return;
    }
    WG_KEEP_CWD(shell->reader);
    wg_buf *outer = shell->output;
    wg_strv piped = shell->piped;
    size_t floor = shell->block_floor;
    wg_and_or list = shell->list;
    shell->list = (wg_and_or){0};
    shell->output = output;
    shell->piped = (wg_strv){0};
    shell->block_floor = shell->block_count;
    shell->at++;
    read_commands(shell, true);
    while (shell->block_count > shell->block_floor)
        drop_block(shell);
    wg_strv_clear(&shell->piped);
    clear_list(&shell->list);
    shell->list = list;
    shell->output = outer;
    shell->piped = piped;
    shell->block_floor = floor;
    shell->reader->nesting--;
}

static void wg_shell_clear(wg_shell *shell) {
    while (shell->block_count > 0)
        drop_block(shell);
    while (shell->heredoc_count > 0)
        free(shell->heredocs[--shell->heredoc_count].delimiter);
    wg_strv_clear(&shell->piped);
    wg_strv_clear(&shell->folders);
    clear_list(&shell->list);
    free(shell->function);
}

static void read_script(wg_shell *shell) {
    shell->length = strlen(shell->at);
    shell->end = shell->at + shell->length;
    if (!wg_reader_spend(shell->reader, shell->length) || !wg_reader_descend(shell->reader))
        return;
    read_commands(shell, false);
    end_list(shell);
    list_so_far(shell);
    shell->reader->nesting--;
}

void wg_shell_include(wg_reader *reader, const char *text, wg_buf *output) {
    wg_auto(wg_shell) shell = {.reader = reader, .at = text, .output = output};
    read_script(&shell);
}

/* Calls within the body are left alone, so the work grows with the script and not with its depth. */
void wg_shell_call(wg_reader *reader, wg_args args) {
    const char *body = wg_map_get(&reader->functions, args.items[0]);
    if (!body || strchr(wg_arg(args, 1), *WG_UNKNOWN) || reader->spent > WG_READER_BUDGET / 8)
        return;
    wg_autofree char *start = wg_strdup(reader->cwd);
    wg_map variables = reader->variables, functions = reader->functions;
    reader->variables = reader->functions = (wg_map){.free_value = free};
    WG_MAP_EACH(node, &variables)
        if (wg_reader_spend(reader, 128))
            wg_map_put(&reader->variables, node->key, node->value ? wg_strdup(node->value) : NULL);
    for (size_t i = 1; i < WG_MIN(args.count, 10); i++)
        wg_map_put(&reader->variables, (char[]){(char)('0' + i), '\0'}, wg_strdup(args.items[i]));
    wg_shell_include(reader, body, NULL);
    wg_map_clear(&reader->variables);
    wg_map_clear(&reader->functions);
    reader->variables = variables;
    reader->functions = functions;
    /* The body may have returned before its `cd`. */
    wg_auto(wg_strv) ends = {0};
    wg_strv_add(&ends, reader->cwd);
    wg_reader_chdir(reader, start);
    fork_folders(reader, args.items[0], &ends);
}

void wg_shell_expand(wg_reader *reader, const char *text, wg_buf *out) {
    wg_auto(wg_shell) shell = {.reader = reader, .at = text, .length = strlen(text)};
    shell.end = text + shell.length;
    if (wg_reader_spend(reader, shell.length))
        wg_shell_quoted(&shell, '\0', out);
}

void wg_follow_inline(wg_reader *reader, const char *text) {
    WG_KEEP_CWD(reader);
    wg_shell_include(reader, text, NULL);
}

/* Where branches leave a variable different, a second pass takes the first value in place of the last. */
static void read_passes(wg_reader *reader, const char *text) {
    for (int pass = 0; pass < 2; pass++) {
        WG_KEEP_CWD(reader);
        wg_auto(wg_shell) shell = {.reader = reader, .at = text, .first_wins = pass};
        shell.unlisted = reader->commands ? text : NULL;
        read_script(&shell);
        wg_map_clear(&reader->variables);
        if (!shell.forked || reader->commands)
            break;
    }
}

void wg_follow_shell(wg_reader *reader, const char *text) {
    wg_forks forks = {0}, *outer = reader->forks;
    reader->forks = reader->commands ? NULL : &forks;
    read_passes(reader, text);
    for (size_t i = 0; i < forks.choices.count && wg_reader_spend(reader, 0); i++) {
        forks.chosen = forks.choices.items[i];
        read_passes(reader, text);
    }
    reader->forks = outer;
    wg_strv_clear(&forks.choices);
    wg_map_clear(&forks.known);
    /* What could not be scanned is shown line by line, so that nothing hides in it. */
    if (reader->incomplete)
        wg_list_lines(reader, text);
}
