wgctl(1)

# NAME

wgctl - hold a coding agent's writes that would make the host run something

# SYNOPSIS

*wgctl* [*-C* _DIR_] _COMMAND_ [_OPTIONS_]

# DESCRIPTION

writeguard stands between an agent and its workspace as a FUSE file system. Ordinary writes go straight
through. A write that would change what the host trusts, such as a git hook, *core.fsmonitor* or
_.vscode/tasks.json_, is held: the agent reads it back, and the host gets it once a person approves.

*wgctl* finds the workspace from the current folder, as git does. For review, a nested repository counts as
part of the workspace around it until it has been guarded by itself. An _item_ is one decision: a file, the held
keys of one git config, or a group such as a venv. Its _ID_ is bound to its content.

# OPTIONS

*-C* _DIR_
	Act as if started in _DIR_.

*--help*
	List the commands or, after a command, its options.

*--version*
	Print the version.

# COMMANDS

## run

*wgctl run* [_OPTIONS_] [*--*] _COMMAND_ [_ARGUMENTS_]

Run _COMMAND_ in a sandbox. It can write only the guarded workspace and a home of its own, and reach only the
hosts that you or a preset allow. A lock on the policy's *allow-host* refuses *--allow-host* and *--net* host, one on
*env* refuses *--env*, and one on *ro* refuses *--ro* and *--share*.

*--allow-host* _HOST_
	Allow a name, \*._SUFFIX_ or an address, on ports 80 and 443 or on :_PORT_.

*--forward* _PORT_
	Let the sandbox reach the host's localhost:_PORT_ on the same port of its own;
	also _INSIDE_:_HOST_:_PORT_.

*--publish* _PORT_
	Let the host reach the sandbox's localhost:_PORT_; also _OUTSIDE_:_INSIDE_.

*--net* host
	Use the host's network, unfiltered.

*--ro* _PATH_
	Add a folder or a file, read-only.

*--share* _PATH_
	Add a writable folder, through the guard.

*--worktree* _NAME_
	Work on the branch _NAME_, in a linked worktree of its own beneath $XDG_DATA_HOME/writeguard/worktrees. Both are
	made if they do not exist.

*--reveal* _FILE_
	Show a secret file of the workspace, such as _.env_, for this run.

*--env* _NAME_[=_VALUE_]
	Pass a variable on, or set one.

*--push* _PATTERN_
	Push the branches that match, such as 'agent/\*', at once. Any other push waits as a question, and so does a
	forced push, a deletion, a tag or a change to CI files. May be repeated.

*--sign*
	Sign the repository's commits and tags with your ssh or GPG key, which stays outside.

*--key* _NAME_[@_HOST_[:_PORT_]]
	Put a stand-in in the variable _NAME_, and allow _HOST_. The proxy swaps in the real value in the headers of
	requests to that host, over verified TLS, and swaps it out of the replies. A known name, such as GH_TOKEN, needs no
	host. The presets claude and codex do this for their API keys, unless *--env* names the variable.

*--timeout* _TIME_
	End the run after this long, such as 90s or 2h. Its processes get SIGTERM, and five seconds later are killed.

*--memory* _SIZE_
	Limit the run's memory, such as 4G.

*--processes* _N_
	Limit the run's processes and threads. This and *--memory* use a scope of your systemd if you have one, and
	resource limits otherwise.

*--preset* _NAME_
	Add the hosts, variables and login of claude, codex, gemini, opencode, aider or cursor, or with packages the
	registries of npm, pip and cargo. The command's name chooses a preset unless _NAME_ is none.

*--mode* _MODE_
	quarantine holds a guarded write; deny refuses it.

*--profile* _NAME_
	The built-in rules: default, strict or locked.

*--coherence* _KIND_
	cached, or exact: slower, and shares file locks with the host.

*--dry-run*
	Print all that the sandbox would get, and run nothing.

*--json*
	With *--dry-run*, print JSON.

*-q*, *--quiet*
	Leave out the closing summary unless something needs you.

## mount

*wgctl mount* [_OPTIONS_] _WORKSPACE_ _MOUNTPOINT_

Serve the guarded workspace, for a container, a VM or another account, and return when it is ready. This is no
boundary against a process that can also reach the real folder. _MOUNTPOINT_ is an empty folder, and is made if it is
missing.

*-f*, *--foreground*
	Stay in the foreground until it is unmounted.

*--mode* _MODE_
	As for *run*.

*--profile* _NAME_
	As for *run*.

*--coherence* _KIND_
	As for *run*.

*--allow-other*
	Let other users into the mount.

*--system*
	As root, serve several users, each with their own permissions. _MOUNTPOINT_ may be the workspace itself.
	The mode is deny and the coherence exact, and secrets are not hidden. Users change guarded files with
	*request*, or under an approver's grant. An fstab line of the type *fuse.writeguard* does the same.

## unmount

*wgctl unmount* [*--lazy*] _MOUNTPOINT_

Stop serving the workspace. What is held stays held.

*-l*, *--lazy*
	Unmount even if the mount is in use.

## status

*wgctl status* [_OPTIONS_]

List the items, most dangerous first, and the commits that wait for each. Only this,
*explain* and *scan* work inside the sandbox.

*-a*, *--all*
	Cover every workspace of yours.

*-s*, *--short*
	Print only the ID and the path of each item.

*--json*
	Print JSON.

*--exit-code*
	Exit 1 if an item waits. Questions do not count.

## diff

*wgctl diff* [_OPTIONS_] [_ID_|_PATH_...]

Show items: who would run each and when, its commands, and the diff. An _ID_ is 4 or more of its first digits, and more
when over 64 items wait. A _PATH_ is a file, a folder of items, or a part of a group.

*-a*, *--all*
	Show every item, as with no argument.

*--text*
	Show binary and large files too, and all of an environment.

*--run* _RUN_
	Print all that a run changed, committed or not, as a patch that *git apply -R* accepts. _RUN_ is the start of
	its ID, or last. Each argument is then a _PATH_.

*--stat*
	With *--run*, print only how many lines changed in each file.

*--no-pager*
	Write straight to the terminal.

*--json*
	Print JSON.

## approve

*wgctl approve* [_OPTIONS_] [_ID_|_PATH_...]

Let items reach the host. With arguments, show them and ask once; without a terminal, approve them. With none,
ask about each in turn: *y* approves, *n* rejects, *s* skips, *e* edits first, *x* lists a group, *k* goes key by
key, *f* asks once for the whole folder, *d* pages through all of it, and *q* leaves.

A push, or a host that the sandbox was refused, waits as a _question_. It is approved in that session or by 8 or more
digits of its own ID, and never by *--all*. Approving a push sends exactly the commits that it shows.

*-a*, *--all*
	Take every item. Without a terminal this needs *--yes*.

*-y*, *--yes*
	Ask nothing.

*-f*, *--force*
	Overwrite what the host changed after the agent's edit.

*-k*, *--key* _KEY_
	Approve only this key of a git config. May be repeated.

*-w*, *--watch*
	Keep waiting for more items and questions. Meanwhile a push or a connection waits up to two minutes for its answer.

*--for* once|run|always
	How long the answer to a question counts. By default a push is approved once, and a host always.

*--json*
	Print JSON.

## reject

*wgctl reject* [_OPTIONS_] _ID_|_PATH_...

Give the agent the host's version again, and keep the rejected bytes in the store. Commits that wait for the
change are rewritten without it, and the originals are kept in a bundle.
With the ID of a question, answer no; with that of a standing answer, take it back.

*-a*, *--all*
	Take every item. On a terminal this asks first.

*-y*, *--yes*
	Ask nothing.

*-k*, *--key* _KEY_
	Reject only this key of a git config. May be repeated.

*--never*
	Never ask about this host, or about pushes to this branch, again.

*--discard*
	Do not keep the rejected bytes. Without it, nothing is rejected if they cannot be kept, as on a full disk.

*--json*
	Print JSON.

## request

*wgctl request* [_OPTIONS_] _PATH_ _FILE_

Propose the content of _FILE_ for the guarded _PATH_, as an ordinary item. This works in deny mode. _FILE_ is -
for standard input, and at most 16 MiB.

*-x*, *--executable*
	Make _PATH_ executable. Otherwise it keeps its mode, and a new file is executable if _FILE_ is.

*--json*
	Print JSON.

## allow

*wgctl allow* [_OPTIONS_] [_PATH_...]

Let writes to a guarded path reach the host unreviewed for a time, in deny mode too. On a system mount only
approvers can do this, and never for themselves; only there does a grant lift a locked rule.

*--for* _TIME_
	How long, such as 90s, 2h or 1d. The default is 10m.

*--user* _NAME_
	On a shared mount, let only this user's writes through.

*--host* _NAME_
	Let this workspace's sandbox reach a network host, at once and from now on. May be repeated.

*--publish* _PORT_
	Publish a port of the sandbox that started last, as for *wgctl run*, until the run ends.

*--forward* _PORT_
	Add a forward to every running sandbox of the workspace, likewise.

*-l*, *--list*
	List the grants, the hosts and the ports.

*--revoke*
	Take the paths, hosts and ports back.

*-a*, *--all*
	With *--revoke*, take back every grant of a path.

*--json*
	With *--list*, print JSON.

## show

*wgctl show* [*--json*] [_RUN_]

Tell what a run did: its commits and branches, the files that it changed, what is held, the secrets that it asked
for, and the hosts that it reached or was refused. _RUN_ is the start of an ID. The default is the latest run, even
if it still goes on.

*--json*
	Print JSON, with every file.

## undo

*wgctl undo* [_OPTIONS_] [_PATH_...]

Put files, git's refs and its index back as they were before a run or a mount, and drop held deletions. With no
argument, list what can be restored. What undo replaces is kept, as a run of its own.

*-a*, *--all*
	Restore all that the run deleted, changed or renamed. This asks first.

*-y*, *--yes*
	Ask nothing.

*-r*, *--run* _ID_
	Take this run, and not the latest that has something to restore.

*--runs*
	List the runs that are kept.

*-f*, *--force*
	Also replace files and refs that someone else has changed since.

*--remove-new*
	Also remove the files, branches and tags that the run created.

*-n*, *--dry-run*
	Only list.

*--json*
	Print JSON.

## log

*wgctl log* [_OPTIONS_] [_PATH_...]

Print the audit log, oldest first.

*-r*, *--run* _ID_
	Only this run or mount; last is the latest.

*-p*, *--path* _PATH_
	Only this path and what is beneath it. May be repeated.

*-k*, *--kind* _KINDS_
	Only these kinds of record, such as hold,approve,reject. *--help* lists them.

*--since* _TIME_
	From this time: 10m, 14:30, 2030-01-31 or '2030-01-31 14:30'.

*--until* _TIME_
	Up to this time.

*--no-git*
	Leave out the changes to git's own files.

*-f*, *--follow*
	Go on printing records as they come.

*--json*
	Print one JSON object for each record.

*--verify*
	Check that no record was edited, removed or cut off; exit 1 if one was.

## explain

*wgctl explain* [*--json*] _PATH_...

Say what happens when an agent writes to each path, which rule decides that, and how the host gets to the file.
The path need not exist. A hard link to a guarded file is guarded too, and _link_ in the JSON names that file.

*--json*
	Print JSON.

## scan

*wgctl scan* [_OPTIONS_]

List all that the workspace would make the host run, with the chain that leads to each. This runs nothing, and
needs no mount.

*--rev* _REV_
	Scan the files of a commit instead or, with _A_.._B_, what the commits in _B_ but not in _A_ add or change.

*--json*
	Print JSON.

*--exit-code*
	Exit 1 if anything is listed, or could not be read.

## ps

*wgctl ps* [*--json*]

List your mounts and runs, and the system mounts that you can enter. Each run has its ID, its start, the process of its
*wgctl* and its command. A mount whose daemon has ended, or whose workspace was moved, has a note.

*--json*
	Print JSON.

## prune

*wgctl prune* [_OPTIONS_]

List your stores with their sizes, and ask whether to remove those whose workspace is gone. A store with held changes
gets a question of its own. Without a terminal, nothing is removed unless you give *--yes*.

*-n*, *--dry-run*
	Only list.

*-y*, *--yes*
	Ask nothing, and keep the stores that have held changes.

*-f*, *--force*
	With *--yes*, remove those too.

*--home*
	Instead, reset the sandbox home of this workspace. All that agents saved in it goes, and the next run starts
	with a new one.

*--json*
	Print JSON.

## doctor

*wgctl doctor* [*--json*]

Check FUSE, bubblewrap, user namespaces, seccomp, Landlock, the inotify limits and the policy, and print a fix for each
fault. Say what would hold *--memory* and *--processes*. Exit 1 if *run* would not work.

*--json*
	Print JSON.

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage, and 130 after Ctrl-C at a question of *approve* or *reject*.
*run* exits as its command did: 128+_N_ after signal _N_, 127 if it was not found, and 126 if it could not start.
It exits 124 if *--timeout* ended the run, and 137 if *--memory* or *--processes* did.

# ENVIRONMENT

*NO_COLOR*
	Turns colour off, unless it is empty.

*PAGER*
	Shows what is taller than the terminal. The default is *less*.

*VISUAL*, *EDITOR*
	Edits a held file in the review session. The default is *vi*.

# FILES

_/etc/writeguard/policy.ini_, _$XDG_CONFIG_HOME/writeguard/policy.ini_, _.writeguard.ini_
	The policy of the system, the user and the workspace. The last can only tighten.

_$XDG_STATE_HOME/writeguard/_
	The held changes, the files kept for undo, and the audit log of each workspace.

_/var/lib/writeguard/_, _/run/writeguard/_
	The same for each system mount, and its control socket.

# EXAMPLES

```
wgctl run -- claude
wgctl approve
wgctl scan --rev main..agent --exit-code
```

# SEE ALSO

*writeguard-policy*(5), *git*(1), *bwrap*(1), *fuse*(8)
