"""What is timed, and the trees that it is timed on."""

from __future__ import annotations

from dataclasses import dataclass

EMPTY = "rm -rf out; mkdir out"
UNTAR = 'tar -C out --no-same-owner -xf "$S/small.tar"'
CLOSE = 31  # rounds, for a short workload on which the systems differ by less than two rounds do
INSTALL = "npm install --loglevel=error --offline --no-audit --no-fund"
GREP = "rg -c zzyzx . || test $? = 1"

# The tree that each system gets a copy of: the machine's headers, committed, and a branch that changes 2,000.
SEED = r"""
mkdir seed
cp -rL /usr/include seed/tree 2>/dev/null || test -d seed/tree/linux  # dangling links do not matter
tar -C seed/tree -cf small.tar linux c++
cd seed
printf '%s\n' /out /held >.gitignore
git init -q; git add -A; git commit -qm headers
git switch -qc other
git ls-files -z tree | head -zn 2000 | xargs -0 sed -i '1i /* changed */'
git commit -qam other
git switch -q main
git gc -q
"""

UNIT = r"printf '#include <%s>\n' stdio.h pthread.h sys/socket.h map string vector algorithm >unit.cc"

ORIGIN = """
mkdir origin; cd origin; tar -xf ../small.tar
git init -q; git add -A; git commit -qm headers; git gc -q
"""

# A repository whose hook runs a package, so that its node_modules is held.
HOOKED = """
git init -q "$S/seed/held"; mkdir "$S/seed/held/.husky"
echo "npx lint-staged" >"$S/seed/held/.husky/pre-commit"
"""


def app(name: str, packages: int, modules: int) -> str:
    """Makes a project that depends on so many packages. The install fills npm's cache and writes the lock."""
    return f"""
mkdir -p {name}-packages/package/lib {name}; cd {name}-packages
for p in $(seq {packages}); do
    echo "{{\\"name\\": \\"p$p\\", \\"version\\": \\"1.0.0\\"}}" >package/package.json
    for m in $(seq {modules}); do printf "exports.n%s = $p$m;\\n" {{1..100}} >package/lib/m$m.js; done
    tar -czf p$p.tgz package
done
cd ../{name}; echo '{{}}' >package.json
{INSTALL} "$S"/{name}-packages/*.tgz
sed -i "s|file:\\.\\./|file:$S/|" package*.json
"""


@dataclass(frozen=True)
class Workload:
    title: str
    prepare: str  # before each round, untimed
    timed: str
    target: float | None = None  # at most, times the bare disk; without one, faster than both peers
    rounds: int = 5
    inputs: str = ""  # makes them, once, in the scratch folder
    remount: bool = False  # before each round, which empties the mount's caches but not the disk's
    held: str = ""  # a file that must not reach the host through writeguard


WORKLOADS = {
    "status": Workload(
        "git status, 5 times", "git status -s", "for i in {1..5}; do git status -s; done", 1.2
    ),
    "grep": Workload("rg, 3 times", GREP, f"for i in 1 2 3; do {GREP}; done", 1.2),
    "walk": Workload("find, 3 times", "find . >/dev/null", "for i in 1 2 3; do find . -size +1M; done", 1.15),
    "untar": Workload("untar", EMPTY, UNTAR, 4),
    "remove": Workload("rm -r", f"{EMPTY}; {UNTAR}", "rm -rf out", 2.5, rounds=CLOSE),
    "compile": Workload(
        "compile",
        EMPTY,
        'for i in 1 2 3; do g++ -std=c++17 -O1 -Itree -c "$S/unit.cc" -o out/u$i.o; done',
        1.1,
        inputs=UNIT,
    ),
    "write": Workload("write 256 MiB", EMPTY, "dd if=/dev/zero of=out/big bs=1M count=256", 1.6, rounds=3),
    "append": Workload(
        "20,000 small appends", EMPTY, "dd if=/dev/zero of=out/log bs=200 count=20000", 10, rounds=CLOSE
    ),
    "cold": Workload("first rg after mounting", "rm -rf out", GREP, remount=True),
    "clone": Workload(
        "git clone", "rm -rf out", 'git clone -q --no-hardlinks "$S/origin" out', rounds=CLOSE, inputs=ORIGIN
    ),
    "switch": Workload("git switch, 2,000 files", "git switch -q main; git status -s", "git switch -q other"),
    "npm": Workload(
        "npm install",
        f'{EMPTY}; cp "$S"/app/package*.json out',
        f"cd out; {INSTALL}; test -e node_modules/p40/lib/m40.js",
        rounds=CLOSE,
        inputs=app("app", 40, 40),
    ),
    "held": Workload(
        "held npm install, 30,000 files",
        'rm -rf held/node_modules; cp "$S"/large/package*.json held',
        f"cd held; {INSTALL}; test -e node_modules/p600/lib/m49.js",
        1.5,
        rounds=3,
        inputs=HOOKED + app("large", 600, 49),
        held="held/node_modules/p600/lib/m49.js",
    ),
    "venv": Workload("create a venv", EMPTY, "python3 -m venv out/venv", rounds=15),
}
FLOOR_WORKLOADS = ["untar", "remove", "write", "append"]  # those that the passthrough can do
