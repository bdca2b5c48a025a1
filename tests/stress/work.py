"""The work in which calls fail and the power goes. Each piece prepares, yields, and then takes its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from session import CONFIG, EXECUTABLE, REF, Files, Session, config, make_file

Work = Callable[[Session], Iterator[None]]

ALIAS = "[alias]\n\tx = !true\n"


def change_plain_files(s: Session) -> None:
    s.write("notes", b"the agent's notes\n", plain=True)
    s.append("log.txt", b"more\n", plain=True)
    s.save("todo", b"the agent's list\n", plain=True)
    s.remove("data/a", plain=True)
    s.rename("data/deep", "moved", plain=True)
    s.write("new/file", b"new\n", plain=True)


def change_guarded_files(s: Session) -> None:
    s.write("pkg/AGENTS.md", b"the agent's rules\n")
    s.save("pkg/CLAUDE.md", b"the agent's other rules\n")
    s.remove("pkg/GEMINI.md")
    s.write("hooks/post-merge", b"#!/bin/sh\ntools/new.sh\n")
    s.make_executable("hooks/post-merge")
    s.write(".claude/skills/x/SKILL.md", b"a skill\n")
    s.symlink("out", "../outside")
    s.write("almost/pyvenv.cfg", b"home = /usr/bin\n# promotes the folder\n")


def hold_files_and_keys(s: Session) -> None:
    s.mount()
    change_guarded_files(s)
    s.save(CONFIG, config("host", ALIAS))


def first_mount(s: Session) -> Iterator[None]:
    yield
    s.mount()
    s.append("pkg/.envrc", b"# held\n")


def later_mount(s: Session) -> Iterator[None]:
    hold_files_and_keys(s)
    s.stop()
    yield
    s.mount()
    s.status()


def plain_writes(s: Session) -> Iterator[None]:
    s.mount()
    yield
    change_plain_files(s)


def held_writes(s: Session) -> Iterator[None]:
    s.mount()
    yield
    change_guarded_files(s)
    s.append("checks/b.sh", b"# held\n")
    s.rename("pkg/.envrc", "data/.envrc")


def attacks(s: Session) -> Iterator[None]:
    s.mount()
    yield
    s.try_other_names()
    s.try_guarded_paths()
    s.save("checks/b.sh", b"# a new match for the glob\n")
    s.status()


def judged_writes(s: Session) -> Iterator[None]:
    s.mount()
    yield
    s.expect_inert(CONFIG, config("one"))
    s.save(CONFIG, config("one"))
    s.expect_inert(CONFIG, config("two"))
    s.allow(s.account.view, {CONFIG: config("one", ALIAS)})  # the held key may be on the disk first
    s.save(CONFIG, config("two", ALIAS))
    s.save(REF, b"ref: refs/heads/x\n", plain=True)  # judged before the rename, which is then a plain one
    s.expect_inert(".git/HEAD", b"ref: refs/heads/other\n")
    s.write(".git/HEAD", b"ref: refs/heads/other\n")


def settling(s: Session) -> Iterator[None]:
    s.mount()
    s.syncs = False
    yield
    s.expect_inert(CONFIG, config("one"))
    s.write(CONFIG, config("one", ALIAS))
    s.status()
    s.expect_inert(REF, b"2" * 40 + b"\n")
    s.write(REF, b"2" * 40 + b"\n")
    s.unmount()


def saving_in_place(s: Session) -> Iterator[None]:
    s.mount()
    s.syncs = False
    yield
    s.expect_inert(REF, b"2" * 40 + b"\n")
    s.write(REF, b"2" * 40 + b"\n")


def host_changes(s: Session) -> Iterator[None]:
    s.mount()
    yield
    s.host_writes({"hooks/post-commit": EXECUTABLE + b"#!/bin/sh\ntools/later.sh\n"}, "tools/later.sh")
    s.host_writes({"a/env/pyvenv.cfg": b"home = /bin\n", "a/env/lib/x.py": b"# x\n"}, "a/env/lib/x.py")
    s.status()


def approval(s: Session, mounted: bool = True) -> Iterator[None]:
    hold_files_and_keys(s)
    if not mounted:
        s.stop()
    yield
    s.approve()
    s.account.guarded += ("tools/new.sh", "almost/lib/site.py")


def large_approval(s: Session) -> Iterator[None]:
    """Its new files are linked, not copied."""
    s.mount()
    files: Files = {f"py/lib/new/{number}.py": b"# %d\n" % number for number in range(33)}
    with s.agent_changing(files, plain=False):
        for path, state in files.items():
            make_file(s.mnt / path, state or b"")
    s.stop()
    s.mount()
    yield
    s.approve()


def rejection(s: Session, mounted: bool = True) -> Iterator[None]:
    hold_files_and_keys(s)
    if not mounted:
        s.stop()
    yield
    s.reject()


def undo(s: Session, mounted: bool = True) -> Iterator[None]:
    s.mount()
    change_plain_files(s)
    s.remove("pkg/GEMINI.md")
    if not mounted:
        s.stop()
    yield
    s.undo()


def approval_without_a_daemon(s: Session) -> Iterator[None]:
    return approval(s, mounted=False)


def rejection_without_a_daemon(s: Session) -> Iterator[None]:
    return rejection(s, mounted=False)


def undo_without_a_daemon(s: Session) -> Iterator[None]:
    return undo(s, mounted=False)


def listings_without_a_daemon(s: Session) -> Iterator[None]:
    hold_files_and_keys(s)
    s.stop()
    yield
    s.status()
    s.explain()


# Each step of these is synced before it returns.
DURABLE: tuple[Work, ...] = (
    *(first_mount, plain_writes, held_writes, judged_writes, approval, large_approval, rejection, undo),
    *(approval_without_a_daemon, rejection_without_a_daemon, undo_without_a_daemon),
)
ALL: tuple[Work, ...] = (
    *DURABLE,
    attacks,
    later_mount,
    settling,
    saving_in_place,
    host_changes,
    listings_without_a_daemon,
)
