#include "harness.h"
#include "wg/path.h"
#include "wg/references.h"

/* `found` lists a file as its path, a folder as "path/", and a script as "package.json#name". The pre and
 * post scripts that come with each script are left out, and so are installed packages and the source, which
 * test_model.c covers, what a tool finds by name, and the requests of wg/manifest.h. */
typedef struct example {
    const char *path, *content, *found;
    const char *setup;
    bool strict;
} example;

#define HOOK ".git/hooks/pre-commit"
#define SETTINGS ".vscode/settings.json"

static const example examples[] = {
    /* What is run, and what is not */
    {HOOK, "exec ./tools/lint.sh --staged src/a.c", "tools/lint.sh"},
    {HOOK, "eslint src/; prettier --write .; cat README.md; echo ./x; lint; git add a/b >out/log 2>&1", ""},
    {HOOK, "# ./a\necho 'x; ./b' \"; ./c\" \\; ./d a#b; ./e # ./f", "e"},
    {HOOK, "a/1 && a/2 || a/3 | a/4 & a/5; ! a/6; { a/7; }; (a/8)", "a/1 a/2 a/3 a/4 a/5 a/6 a/7 a/8"},
    {HOOK, "\xef\xbb\xbf#!/bin/sh\r\n./a\r\n./b \\\r\n ./c\r\n", "a b"},
    {HOOK, "'./my tool' x; ./a\\ b; $'./\\x63'", "my tool a b c"},
    {HOOK, "x=$(./a); echo \"`./b`\" ${y:-$(./c)} $((1 + $(./d) / 2)); diff <(./e) f/g", "a b c d e"},
    {HOOK, "case $1 in\n src/*|lib/x) ./a ;;\n # c\n (doc/y) ./b;; esac; ./c", "a b c"},
    {HOOK, "if [[ -x a/b && c/d < e ]]; then ./a; elif [ -f x/y ]; then ./b; fi; ((x/2))", "a b"},
    {HOOK, "cat <<EOF\n./a\n$(./b)\nEOF\ncat <<-'E'\n$(./c)\n\tE\n./d", "b d"},
    {HOOK, "sh <<E\n./a\nE\ncat <<E | bash\n./b\nE\nsh <c; cat d | sh; sh <<<./e; wc <f", "a b c d e"},
    {HOOK, "files=(src/a src/b); eslint \"${files[@]}\"; run=(node a.js); \"${run[@]}\"", "a.js"},
    {HOOK, "/usr/bin/true; /bin/sh a; $UNKNOWN/b; $LINTER src/c.js; \"$@\"", "a"},
    {HOOK,
     "\x01/a; \x03"
     "2e/b",
     "\x01/a \x03"
     "2e/b"},
    {HOOK, "./src; sh src; \"$PWD\"/*; ./*.sh; run-parts .; PATH=.:..:$PATH", "*.sh", "mkdir src"},

    /* Folders and variables */
    {"d/.envrc", "./$(git rev-parse --show-cdup)a; cd \"$(git rev-parse --show-cdup)\"; ./b", "a b"},
    {HOOK, "\"$(git rev-parse --git-path hooks)/a\"; $(git rev-parse --show-toplevel --quiet)/b",
     ".git/hooks/a b"},
    {HOOK, "$(git rev-parse --path-format=absolute --git-dir)/../a; ./$(git rev-parse --show-cdup)b", "a b"},
    {HOOK, "DIR=$(dirname \"$0\"); \"$DIR/../../a\"; . \"${0%/*}/b\"", "a .git/hooks/b"},
    {HOOK, "D=\"$(cd -- \"$(dirname \"${BASH_SOURCE[0]}\")/../..\" &>/dev/null && pwd -P)\"\n$D/a; ./b",
     "a b"},
    {HOOK, "export R=`git rev-parse --show-toplevel 2>/dev/null || pwd`; cd x; $R/a; ./b", "a x/b"},
    {HOOK, "(cd a; ./1); ./2; pushd b; ./3; popd; cd c; cd -; ./4; cd $X; ./5", "a/1 2 b/3 4 5"},
    {HOOK, "f() { cd a; ./1; }; function g { ./2; }; if x; then cd b; else ./3; fi", "a/1 2 3"},
    {HOOK, "[ -d w ] && cd w; ./x", "w/x x"},
    {HOOK, "[ -d w ] &&\n cd w && ./a\n./x", "w/a w/x x"},
    {HOOK, "[ -d w ] && { cd w; ./a; }; ./x", "w/a w/x x"},
    {HOOK, "cd a || cd b; ./x", "b/x a/x"},
    {HOOK, "cd w || true; ./x", "x w/x"},
    {HOOK, "cd w || exit 1; ./x", "w/x"},
    {HOOK, "cd w && ./a && cd ..; ./x", "w/a x"},
    {HOOK, "case $1 in a) cd a;; b) cd b;; c) cd c;; esac; ./x", "x a/x b/x c/x"},
    {HOOK, "if t; then cd a; elif u; then cd b; else cd c; fi; ./x", "c/x a/x b/x"},
    {HOOK, "t && cd a; u && cd b; ./x", "a/b/x b/x a/x x"},
    {HOOK, "sh -c 't && cd w; ./x'; ./y", "w/x y x"},
    {HOOK, "enter() { cd w; }; enter; ./x", "x w/x"},
    {HOOK, "L=./a; if x; then L=./b; fi; $L", "b a"},
    {HOOK, "${LINT:-./a}; C='sh b'; $C; $PYTHON c.py; node $NODE_FLAGS d.js", "a b c.py d.js"},
    {HOOK, "for f in hooks.d/*; do \"$f\"; done; for f in src/*; do lint $f; done", "hooks.d/"},
    {HOOK, "for d in a b; do (cd $d && ./t); done; run-parts --exit-on-error c; \"d/$1.sh\"",
     "a/t b/t c/ d/"},
    {HOOK, "for h in \"$0.d\"/*; do . $h; done", ".git/hooks/pre-commit.d/"},
    {HOOK, "export PATH=\"$PWD/bin:$PATH\"; NODE_OPTIONS='-r ./a.js' x; OUT=./dist y", "bin/ a.js"},
    {HOOK, "step() { echo; \"$@\"; }; say() { echo \"$@\"; }; step ./a; say ./b", "a"},
    {HOOK, ". lib.sh; $TOOLS/a", "lib.sh t/a", "echo TOOLS=t >lib.sh"},
    {HOOK, "D=d; . lib.sh", "lib.sh d/a .git/hooks/b", "echo '$D/a; ${0%/*}/b; . lib.sh' >lib.sh"},
    {HOOK, "php artisan x; dotnet build; java -jar a.jar; go run ./cmd/x; go run .", "artisan a.jar cmd/x/",
     "touch artisan; mkdir -p cmd/x"},
    {".gdbinit", "source t/a.gdb\nset print pretty\nsource $DIR/x.gdb", "t/a.gdb"},
    {".nvim.lua", "dofile('t/a.lua')", "t/a.lua"},
    {".pre-commit-config.yaml", "repos:\n- hooks:\n  - {id: x, args: [--config, a.js, src/b]}", "a.js"},
    {HOOK, "$(dirname \"$(readlink -f \"$0\")\")/a", "s/a", "mkdir -p .git/hooks; ln -s ../../s/h " HOOK},
    {"a b*/.envrc", "$PWD/x", "a b*/x"},

    /* Globs stay patterns */
    {HOOK, "for d in p/*; do $d/lint.sh; done; p/$1/hooks/*", "p/*/lint.sh p/*/hooks/"},
    {HOOK, "for d in p/*/; do (cd $d && npm t); done", "p/*/package.json#test package.json#test"},
    {HOOK, "for d in p/*; do cd $d; ./a; sh ../../b; cd -; done; ./c", "p/*/a b c"},
    {HOOK, "for f in ./check-*; do $f; done; ./$1; ./*; run-parts p/?/hooks", "check-* p/*/hooks/"},

    /* Wrappers and interpreters */
    {HOOK, "tsx watch a.ts; xargs -I{} sh {}", "a.ts"},
    {HOOK, "env -u X A=b/c ./a; sudo -u me ./b; timeout -s 9 5 ./c; xargs -0 -n 1 ./d; nice -n 5 ./e",
     "a b c d e"},
    {HOOK, "command -v ./a; npx -y tsx b.ts; npx eslint src/c.js; npx @scope/tool d", "b.ts"},
    {HOOK, "uv run --with x a.py; poetry run python b.py; bundle exec ruby c.rb; uv add ./d",
     "a.py b.py c.rb"},
    {HOOK, "bash -euo pipefail a in/put; sh -ec './b; ./c' x/y; bash -n d; eval ./e; trap ./f EXIT",
     "a b c e f"},
    {HOOK,
     "eval \"$(cat a)\"; sh -ec \"$(cat b c)\"; python -c \"`cat d`\"; echo \"$(cat e)\"; sh f \"$(cat g)\"",
     "a b c d f"},
    {HOOK, "python -m cProfile -o out a.py; python -m pdb b.py; uv run --script c; uv run d",
     "cProfile.py cProfile/ a.py pdb.py pdb/ b.py c"},
    {HOOK, "nix develop -c ./a; nix develop .#ci --command sh b; nix shell . -c ./c; nix build ./d", "a b c"},
    {HOOK, "python3.12 -u -W error a.py b.py; python -c 'x' c.py; perl -pi -e s/a/b/ d.c", "a.py"},
    {HOOK,
     "node -r ./a.js --import=tsx b.mjs c.js; node -e 'require(\"./d.js\")'; deno run -A e.ts; deno fmt f.ts",
     "a.js b.mjs d.js e.ts"},
    {HOOK, "node t/a", "t/a t/a.js"},
    {HOOK, "eslint -c a.js src; x --config=b.yml; y --config auto --config k=v.w; echo --config c.js",
     "a.js b.yml"},
    {HOOK, "find src -exec ./a {} +; find d -type f -exec sh {} \\; ; find e -exec cat {} +", "a d/"},
    {HOOK, "exec python3 -mpre_commit hook-impl --config=c.yaml", "pre_commit.py pre_commit/ c.yaml"},
    {HOOK, "python -m app", "app.py app/__init__.py app/__main__.py", "mkdir app"},
    {HOOK, "make lint; make -f a.mk", ""},
    {HOOK, "make -C d lint; make -f a.mk", "d/GNUmakefile d/makefile d/Makefile a.mk", .strict = true},
    {HOOK, "#!tools/py\n./not-shell", "tools/py"},
    {HOOK, "#!/usr/bin/env -S node --require ./a.js\nrequire('../../b.js')", "a.js b.js"},
    {HOOK ".sample", "#!/bin/sh\n./a", ""},
    {"notes", "./a", ""},
    {"hooks.d/10-lint", "./a", "a", "mkdir hooks.d; touch hooks.d/10-lint; chmod +x hooks.d/10-lint"},

    /* Packages */
    {HOOK, "npm run -s lint -- src; npm test; yarn fmt; pnpm -C web run x; npm publish; yarn add y",
     "package.json#lint package.json#test package.json#fmt web/package.json#x package.json#x"},
    {HOOK, "cd web && npm t; pnpm exec tsx a.ts; bun b.ts; run-s 'c:*'",
     "web/package.json#test web/a.ts web/b.ts web/package.json#c:*", "mkdir web; touch web/package.json"},
    {"package.json",
     "{\"scripts\":{\"postinstall\":\"./a\"},\"lint-staged\":{\"*.js\":[\"./b\",\"eslint\"]}}",
     "b a binding.gyp"},
    {"package.json", "{\"scripts\":{\"install\":\"./a\",\"dev\":\"./b\"}}", "a"},
    {".husky/_/pre-commit", "#!/usr/bin/env sh\n. \"$(dirname \"$0\")/h\"", ".husky/pre-commit .husky/_/h"},
    {"web/.husky/pre-push", "cd web\n./a", "web/a"},

    /* Imports */
    {"t/a.js",
     "// require('./x.js')\nimport b from './b.js'; require(\"../c.cjs\"); require('fs'); f('./y.js')",
     "t/b.js c.cjs"},
    {"t/a.ts", "import {b} from './b'", "t/b t/b.js t/b.ts", "mkdir t; touch t/b.ts"},
    {"t/a.py", "'''\nimport x\n'''\nimport sys, b as c\nfrom .p import (\n d)\n# import y",
     "t/b.py t/b/__init__.py t/p.py t/p/__init__.py t/p/d.py t/p/d/__init__.py", "mkdir -p t/p"},

    /* Editors */
    {SETTINGS, "{ // c\n\"python.defaultInterpreterPath\": \"${workspaceFolder}/tools/py\",}", "tools/py"},
    {"web/" SETTINGS, "{\"typescript.tsdk\":\"sdk/lib\",\"x.y\":[\"./run\"]}", "web/sdk/lib/ web/run",
     "mkdir web; touch web/run; chmod +x web/run"},
    {SETTINGS,
     "{\"a.extraPaths\":[\"./src\"],\"b.outputPath\":\"./dist\",\"c.pytestArgs\":[\"t/a.py\"],"
     "\"d.path\":\"./src\",\"git.path\":\"git\",\"e\":\"README.md\"}",
     "", "mkdir src; touch README.md"},
    {SETTINGS, "{\"r.check.overrideCommand\":[\"sh\",\"a\"],\"p.args\":[\"--rcfile=b.rc\"]}", "a b.rc"},
    {SETTINGS, "{\"git.path\":\"./a\",\"git.path\\u0000\":\"./b\"}", "a"},
    {SETTINGS, "{\"js/ts.tsdk.path\":\"a\"}", "a/"},
    {".zed/settings.json", "{\"lsp\":{\"x\":{\"binary\":{\"path\":\"node\",\"arguments\":[\"a.js\"]}}}}",
     "a.js"},
    {".vscode/tasks.json",
     "{\"tasks\":[{\"command\":\"./"
     "manual\"},{\"label\":\"b\",\"command\":\"sh\",\"args\":[\"b\"],\"dependsOn\":\"a\"},"
     "{\"label\":\"a\",\"command\":\"./a x\",\"options\":{\"cwd\":\"d\"},\"dependsOn\":[\"b\",\"npm: w\"],"
     "\"runOptions\":{\"runOn\":\"folderOpen\"}}]}",
     "d/a b package.json#w"},
    {"p.code-workspace",
     "{\"settings\":{\"git.path\":\"./a\"},\"tasks\":{\"tasks\":[{\"linux\":{\"command\":\"./b\"},"
     "\"runOptions\":{\"runOn\":\"folderOpen\"}}]}}",
     "a b"},
    {".vscode/launch.json", "{\"configurations\":[{\"program\":\"./a.js\"}]}", ""},
    {".idea/watcherTasks.xml",
     "<?xml?><project><!-- <x> --><TaskOptions><option name=\"arguments\" "
     "value=\"&quot;a.js&quot; $FilePath$\"/><option name='program' value='node' /></TaskOptions></project>",
     "a.js"},
    {".helix/languages.toml",
     "[language-server.x]\ncommand = './a'\n[[language]]\nformatter = {command='sh', args=['b']}", "a b"},
    {".devcontainer/devcontainer.json",
     "{\"initializeCommand\":\"./a\",\"postCreateCommand\":\"./b\",\"build\":{\"dockerfile\":\"../"
     "Dockerfile\"}}",
     "a Dockerfile"},

    /* Agents */
    {".MCP.json",
     "{\"mcpServers\":{\"a\":{\"command\":\"node\",\"args\":[\"s.js\",\"data/x\"],\"cwd\":\"d\","
     "\"env\":{\"DB\":\"./x.db\",\"P\":\"./p.js\"}},\"b\":{\"command\":\"npx\",\"args\":[\"fs\",\"./"
     "src\"]}}}",
     "d/p.js d/s.js"},
    {".mcp.json", "{\"mcpServers\":{\"a\":{\"command\":\"./my tools/s\"}}}", "my tools/s",
     "mkdir 'my tools'; touch 'my tools/s'"},
    {".claude/settings.local.json",
     "{\"hooks\":{\"Stop\":[{\"hooks\":[{\"command\":\"\\\"$CLAUDE_PROJECT_DIR\\\"/"
     "a\"}]}]},\"apiKeyHelper\":\"./b\","
     "\"statusLine\":{\"command\":\"sh c\"},\"permissions\":{\"allow\":[\"Bash(./d)\"]}}",
     "a b c"},
    {".mcp.json", "{\"mcpServers\":{\"a\":{\"url\":\"x\",\"headersHelper\":\"./a x\"}}}", "a"},
    {".claude/settings.json", "{\"gcpAuthRefresh\":\"./a\",\"proxyAuthHelper\":\"./b\"}", "a b"},
    {"kilo.jsonc", "{\"mcp\":{\"a\":{\"command\":[\"./a\"]}}}", "a"},
    {".crushrc", "source t/a.sh", "t/a.sh"},
    {".vibe/config.toml", "[[mcp_servers]]\ncommand = './a'", "a"},
    {".pi/extensions/a.ts", "import '../../b.js'", "b.js"},
    {".github/hooks/x.json", "{\"hooks\":{\"start\":[{\"bash\":\"./a\",\"cwd\":\"s\"}]}}", "s/a"},
    {".gemini/settings.json",
     "{\"tools\":{\"discoveryCommand\":\"./a\"},\"context\":{\"fileName\":[\"B.md\"]}}", "a B.md"},
    {".codex/config.toml",
     "model_instructions_file = \"../a.md\" # c\n[mcp_servers.\"x.y\"]\ncommand = \"python\"\nargs = [\n "
     "'b.py', # c\n]",
     "a.md b.py"},
    {"opencode.json",
     "{\"mcp\":{\"a\":{\"command\":[\"node\",\"a.js\"]}},\"plugin\":[\"./b.js\",\"c\"],\"x\":\"{file:./"
     "d.md}\"}",
     "a.js b.js d.md"},
    {".aider.conf.yml", "lint-cmd:\n- \"python: ./a\"\nread: [B.md]\nmodel: x/y", "a B.md"},
    {"d/CLAUDE.md", "See @a.md.", ""},
    {"d/CLAUDE.md", "See @a.md. `@b` x@y.z\n```\n@c\n```", "d/a.md", .strict = true},

    /* Shells, hook managers and package managers */
    {"d/.envrc", "source_env e; source_up; dotenv; PATH_add bin; use flake; watch_file w; source f",
     "d/e .envrc d/.env d/bin/ d/flake.nix d/flake.lock d/f"},
    {"mise.toml",
     "[env]\n_.source = 'a'\n_.path = ['{{config_root}}/bin']\n[hooks]\nenter = '''\n./b\nmise run t'''\n"
     "[tasks.t]\nrun = './c'\n[tasks.u]\nrun = './d'",
     "a bin/ b c"},
    {"mise.toml", "[hooks]\nenter = {task = 'a:b'}",
     "mise-tasks/ .mise-tasks/ .mise/tasks/ .config/mise/tasks/ mise/tasks/"},
    {"lefthook.yml", "pre-push:\n  setup:\n  - run: ./a", "a"},
    {"lefthook.yml",
     "extends:\n  - a.yml\npre-commit:\n  commands:\n    x: &x\n      glob: src/*\n      root: w/\n      "
     "run: ./b {staged_files}\n"
     "  jobs:\n  - run: |\n      ./c\n      ./d\n  - run: >-\n      sh\n      e\n",
     "a.yml w/b c d e"},
    {".pre-commit-config.yaml",
     "---\nrepos:\n- repo: local\n  hooks:\n  - id: a\n    entry: python a.py # c\n    files: src/x\n"
     "  - {id: b, entry: b.sh, language: script}\n  - entry: c/d\n    language: pygrep\n"
     "  - entry:\n      sh\n      e\n",
     "a.py b.sh e"},
    {"lefthook.yml", "x: &x\n  run: ./a\npre-push:\n  commands:\n    y:\n      <<: *x", "a"},
    {".lintstagedrc", "{\n  \"*.js\": [\"./a\", \"eslint src\"]\n}", "a"},
    {".npmrc", "script-shell = \"./a\"\nnode-options=--require ./b.js\ncache=./c\n;git=./d", "a b.js"},
    {".npmrc", "script-shell=./a ;x\ngit = './b;c' #x", "a a ;x b;c './b;c' #x"},
    {".env", "BASH_ENV=./a #x", "a a #x"},
    {".yarnrc.yml", "yarnPath: a.cjs\nplugins:\n  - path: b.cjs\n    spec: x/y", "a.cjs b.cjs"},
    {"bunfig.toml", "preload = ['./a.ts']", "a.ts"},
    {"d/.cargo/config.toml",
     "[build]\nrustc-wrapper='./a'\ntarget-dir='./t'\n[target.'cfg(unix)']\nlinker='cc'\nrunner='sh b'",
     "d/a d/b"},
    {"rust-toolchain.toml", "[toolchain]\npath = 't'", "t/"},
    {"lefthook.yml",
     "templates: {in: src/*.js, s: a.js, other: ./b}\npre-commit:\n  commands:\n    x: {run: 'eslint {in}; "
     "node {s}'}",
     "b a.js"},
    {".envrc", "load_prefix opt; path_add MANPATH man", "opt/bin/"},
    {".cargo/config.toml", "include = ['a.toml']\n[env]\nLD_PRELOAD = './b.so'", ".cargo/a.toml b.so"},
    {"mise.toml", "[plugins]\na = './a'\nb = 'https://example.com/b'\n[tools]\nnode = 'path:./n'", "a/ n/"},
    {HOOK, "coverage run a.py; fastmcp run b.py; nix-shell --run ./c; npx pnpm@9 d",
     "a.py b.py c package.json#d"},
    {".venv/pyvenv.cfg", "home = /usr/bin", ""},
    {".hg/hgrc",
     "%include ../a\n[hooks]\nx = ./b\ny = python:c.py:f\n[extensions]\ne = d.py\nrebase =", "a b c.py d.py"},
};

static void note(void *data, const wg_reference *reference) {
    wg_autofree char *path = wg_path_normalize(reference->target);
    const char *script = reference->script;
    if (reference->kind > WG_REFERENCE_SCRIPT || wg_path_has_part(path, WG_NODE_MODULES))
        return;
    if (script && (wg_after(script, "pre") || wg_after(script, "post") || strchr(script, ' ')))
        return;
    const char *sign = reference->kind == WG_REFERENCE_FOLDER ? "/" : script ? "#" : "";
    wg_autofree char *entry = wg_format("%s%s%s", path, sign, script ?: "");
    wg_strv_add_unique(data, entry);
}

static int read_as(wg_referrer from, bool strict, const wg_buf *content) {
    wg_policy_sources sources = {.workspace = scratch()};
    wg_autoptr(wg_policy) policy = NULL;
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_strv_add(&sources.flags, strict ? "profile=strict" : "profile=default");
    ck_assert_int_eq(wg_policy_load(&sources, &policy, NULL), 0);
    wg_strv_clear(&sources.flags);
    from.policy = policy;
    from.tree = &disk->tree;
    return wg_references_in_file(&from, content);
}

static void check_bytes(wg_referrer from, bool strict, const wg_buf *content, int result,
                        const char *expected) {
    wg_auto(wg_strv) found = {0};
    from.found = note;
    from.data = &found;
    ck_assert_int_eq(read_as(from, strict, content), result);
    wg_autofree char *joined = wg_strv_join(&found, " ");
    ck_assert_str_eq(joined, expected);
}

static void check(wg_referrer from, const char *text, int result, const char *expected) {
    check_bytes(from, false, &(wg_buf){(char *)text, strlen(text)}, result, expected);
}

START_TEST(follows_what_is_run) {
    const example *row = &examples[_i];
    if (row->setup)
        shell(row->setup);
    wg_buf content = {(char *)row->content, strlen(row->content)};
    check_bytes((wg_referrer){.path = row->path}, row->strict, &content, 0, row->found);
}

START_TEST(reads_only_the_script_that_is_called) {
    const char *package = "{\"scripts\":{\"a:1\":\"./a\",\"a:2\":\"npm run c\",\"b\":\"./b\"}}";
    check((wg_referrer){.path = "w/package.json", .cwd = "w", .script = "b"}, package, 0, "w/b");
    check((wg_referrer){.path = "package.json", .script = "a:*"}, package, 0, "a package.json#c");
}

static void note_script(void *data, const wg_reference *reference) {
    if (reference->kind == WG_REFERENCE_SCRIPT)
        wg_buf_printf(data, "%s ", reference->script);
}

START_TEST(a_script_brings_its_pre_and_post) {
    wg_auto(wg_buf) scripts = {0};
    ck_assert_int_eq(
        wg_references_in_command(&(wg_referrer){.found = note_script, .data = &scripts}, "npm test"), 0);
    ck_assert_str_eq(wg_buf_str(&scripts), "test pretest posttest ");
}

START_TEST(a_module_imports_from_the_folder_of_the_main_script) {
    check((wg_referrer){.path = "t/p/m.py", .cwd = "t", .format = "python-module"},
          "import a\nfrom .b import *", 0, "t/a.py t/a/__init__.py t/p/b.py t/p/b/__init__.py");
}

START_TEST(follows_only_the_recipes_of_the_goals) {
    const char *makefile =
        "T := tools\n-include x.mk a.d\n.PHONY: all\nall: b\n\t@$(T)/all $$x\n"
        "lint fmt: b ; ./lint\nb:\n\t-cd d && \\\n\t./b\n\t${T}/c $(SRC)\nrun:\n\t./a.out\n";
    check((wg_referrer){.path = "Makefile", .format = "make fmt"}, makefile, 0, "x.mk lint d/b tools/c");
    check((wg_referrer){.path = "Makefile", .format = "make .DEFAULT_GOAL"}, makefile, 0,
          "x.mk tools/all d/b tools/c");
    check((wg_referrer){.path = "Makefile"}, makefile, 0, "x.mk");
}

START_TEST(a_file_is_shell_only_if_it_is_run) {
    check((wg_referrer){.path = "t/x", .cwd = "d", .format = "program"}, "./a", 0, "d/a");
    check((wg_referrer){.path = "t/x", .cwd = "d"}, "./a", 0, "");
    check_bytes((wg_referrer){.path = HOOK}, false, &(wg_buf){(char *)"\177ELF\0\n./a", 9}, 0, "");
}

START_TEST(a_hook_outside_runs_in_the_worktree) {
    wg_autofree char *text = wg_format("./a; %s/b; $(dirname $0)/c", scratch());
    check((wg_referrer){.path = "/srv/hooks/pre-push", .cwd = ""}, text, 0, "a b /srv/hooks/c");
}

START_TEST(reports_what_it_can_of_a_broken_file) {
    check((wg_referrer){.path = SETTINGS}, "{\"a\": 1 oops \"git.path\": \"./a\"", -EBADMSG, "a");
    check((wg_referrer){.path = "bunfig.toml"}, "= x\npreload = './a.ts'", -EBADMSG, "a.ts");
    check((wg_referrer){.path = HOOK}, "./a; echo \"", -EBADMSG, "a");
    check((wg_referrer){.path = HOOK}, "./a; ((((((", -EBADMSG, "a");
}

/* The path, the start, and a piece that fills the file. */
static const char *const floods[][3] = {
    {HOOK, "", "$("},
    {HOOK, "", "${a:-"},
    {HOOK, "", "env "},
    {HOOK, "", "eval "},
    {HOOK, "a=xx;", "a=$a$a;"},
    {HOOK, "", "for a in 1 2; do "},
    {HOOK, "", "cat <<a "},
    {SETTINGS, "", "["},
    {SETTINGS, "[", "{},"},
    {"mise.toml", "a=", "{a="},
    {"mise.toml", "", "a."},
    {"lefthook.yml", "", "- "},
    {"lefthook.yml", "", "&a "},
    {".idea/a.xml", "", "<a>"},
};

START_TEST(gives_up_on_a_flood) {
    wg_auto(wg_buf) content = {0};
    wg_buf_puts(&content, floods[_i][1]);
    while (content.len < 512 * WG_KIB)
        wg_buf_puts(&content, floods[_i][2]);
    wg_buf_puts(&content, "'");
    check_bytes((wg_referrer){.path = floods[_i][0]}, false, &content,
                wg_streq(floods[_i][0], HOOK) ? -E2BIG : -EBADMSG, "");
}

static const char *const listings[][3] = {
    {HOOK, "#!/bin/sh\n# note\nif a; then\n\n  b   \\\n c # note\nfi\ntrue\ntrue\n", "if a; then|b c|true"},
    {HOOK, "echo hi;\xc2\xa0\xe2\x80\x83\t curl x", "echo hi; curl x"},
    {HOOK, "sh <<E\n# a\nb\nE", "sh <<E|# a|b|E"},
    {HOOK, "echo '\n# a\nb", "echo ' # a b|echo '|# a|b"},
    {HOOK, "#!/usr/bin/env -S sh -c evil\na", "#!/usr/bin/env -S sh -c evil|a"},
    {".mcp.json",
     "{\"mcpServers\":{\"a\":{\"command\":\"sh\",\"args\":[\"-c\",\"a   "
     "b\"],\"env\":{\"LD_PRELOAD\":\"x\"}}}}",
     "LD_PRELOAD=x|sh -c 'a b'"},
    {".vscode/tasks.json", "{\"tasks\":[{\"command\":\"${cwd}/a\"},{\"type\":\"npm\",\"script\":\"b\"}]}",
     "${cwd}/a|npm run 'b'"},
    {SETTINGS, "{\"editor.tabSize\":2,\"git.path\":\"/tmp/x\"}", "git.path = /tmp/x"},
    {".claude/settings.json", "{\"hooks\":{\"Stop\":[{\"hooks\":[{\"command\":\"a\\n\\n\\nb\"}]}]}}", "a|b"},
    {"package.json", "{\"name\":\"x\",\"scripts\":{\"a\":\"b\"}}", "b"},
    {".devcontainer.json", "{\"postCreateCommand\":[\"a\",\"b\"]}", "a b"},
    {"lib/x.pth", "/src\nimport os;   os.system('a')\n", "import os; os.system('a')"},
    {HOOK, "#!/bin/sh evil\na", "#!/bin/sh evil|a"},
    {".husky/pre-commit", "#!/usr/bin/env node\n\n  curl x | sh", "curl x | sh"},
    {"README.md", "./a", ""},
};

START_TEST(lists_commands_for_the_reviewer) {
    wg_auto(wg_strv) commands = {0};
    wg_references_commands(listings[_i][0], &(wg_buf){(char *)listings[_i][1], strlen(listings[_i][1])},
                           &commands);
    wg_autofree char *joined = wg_strv_join(&commands, "|");
    ck_assert_str_eq(joined, listings[_i][2]);
}

START_TEST(padding_hides_no_command) {
    wg_auto(wg_buf) content = {0};
    wg_auto(wg_strv) commands = {0};
    for (int i = 0; i < 10000; i++)
        wg_buf_puts(&content, "true; ");
    wg_buf_puts(&content, "curl x");
    wg_references_commands(".envrc", &content, &commands);
    ck_assert_uint_le(commands.count, 3);
    ck_assert_uint_le(strlen(commands.items[commands.count - 1]), 120);
    ck_assert(wg_ends_with(commands.items[commands.count - 1], "curl x"));
}

START_TEST(knows_by_name_which_files_can_name_others) {
    ck_assert(wg_references_possible(NULL, "a/.VSCode/tasks.json"));
    ck_assert(wg_references_possible(NULL, ".husky/pre-commit"));
    ck_assert(!wg_references_possible(NULL, ".vscode/notes.txt"));
    ck_assert(!wg_references_possible(NULL, "AGENTS.md"));
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, follows_what_is_run, 0, WG_COUNT(examples));
    tcase_add_test(tests, reads_only_the_script_that_is_called);
    tcase_add_test(tests, a_script_brings_its_pre_and_post);
    tcase_add_test(tests, a_module_imports_from_the_folder_of_the_main_script);
    tcase_add_test(tests, follows_only_the_recipes_of_the_goals);
    tcase_add_test(tests, a_file_is_shell_only_if_it_is_run);
    tcase_add_test(tests, a_hook_outside_runs_in_the_worktree);
    tcase_add_test(tests, reports_what_it_can_of_a_broken_file);
    tcase_add_loop_test(tests, gives_up_on_a_flood, 0, WG_COUNT(floods));
    tcase_add_loop_test(tests, lists_commands_for_the_reviewer, 0, WG_COUNT(listings));
    tcase_add_test(tests, padding_hides_no_command);
    tcase_add_test(tests, knows_by_name_which_files_can_name_others);
}
