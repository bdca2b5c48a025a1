writeguard-policy(5)

# NAME

writeguard-policy - what writeguard guards, hides and lets through

# FILES

The policy is built from these layers, in order. A file that is not there is an
empty layer. One that cannot be read, or has a mistake, stops the mount.

. The built-in profile.
. _/etc/writeguard/policy.ini_
. _$XDG_CONFIG_HOME/writeguard/policy.ini_, by default under _~/.config_.
. _.writeguard.ini_ at the root of the workspace. See *THE REPOSITORY'S FILE*.
. The flags of *wgctl*(1).

A later layer replaces a single value and adds to a list. A mount reads the
policy once, when it starts.

# SYNTAX

A file is UTF-8, or UTF-16 with a byte order mark, with any kind of line end. It
holds *[headings]* and *key = value* lines, where a colon does as well as *=*.
Headings, keys and keywords may be in any letter case. Lines before the first
heading belong to *[policy]*. Except on a line of comment, a no-break space or an invisible
character is an error.

A word that starts with *#* or *;* starts a comment. The values of *why* and
*notify* are text: there a *#* stays, and a *;* after a space is an error, since
it could mean either.

Lists are separated by spaces, and their keys may be repeated. Put a word that
has a space, comma or semicolon in quotes, or write a backslash before that
character in a pattern. A line that is indented further than the key above it,
and is not a *key = value* line itself, continues that key's value. Giving a
single-valued key two different values in one file is an error, unless one of
them is in a *[workspace]* section.

# PATTERNS

Patterns are those of *gitignore*(5). One without a slash matches a name at any
depth. One with a slash at its start or in its middle is anchored at the root of
the workspace, unless it starts with *\*\*/*. A pattern that matches a folder
covers all within it. The differences are:

- There is no *!*. Use *allow* or *except*.
- A trailing slash does not keep a guard from matching a file or a symlink of
  that name.
- *guard*, *private*, *hide* and their *-file* and *-by-content* forms ignore
  letter case, ligatures and the characters that HFS+ ignores. Patterns that
  loosen match exactly. Composed and decomposed accents count as different.
- Anchored patterns also apply from the root of an agent's own worktree, such as
  _.claude/worktrees/NAME_.
- A pattern that guards or hides also matches its brackets as they stand, so
  _app/[slug]_ covers a folder of that very name.

A pattern never starts at the root of the host. These would match nothing, and
are errors:

- An absolute path into the workspace or the home folder, _~/_, a drive letter,
  and a variable such as _$HOME_. In a workspace directly under _/_, such as
  _/app_, the guard _/app/ops_ covers both _ops_ and _app/ops_ instead.
- A _._ or _.._ part, and a backslash between folders.
- A list in braces, and the _^_ and _|_ of regular expressions. A backslash makes
  each a plain character.
- A trailing slash after *guard-file*, *hide-file*, *hide-by-content* or *judge*.

*wgctl run*, *mount* and *doctor* warn of a pattern that starts like another
path of the host and like none of the workspace, such as _/etc/passwd_. They also
warn of a *[workspace]* section with guards whose path just misses the workspace.

Where several rules match, the strictest decides: private, then guarded, then
judged.

# THE POLICY SECTION

## Guarding

*profile* = *default* | *strict* | *locked*
	*default* guards what the host runs or obeys unasked. *strict* adds what a
	build, install, test or CI run executes. *locked* is *strict* with
	*mode = deny* and *lock = rules mode*.

*mode* = *quarantine* | *deny*
	Whether a write to a guarded path is held for review, which is the default,
	or fails with EPERM.

*coherence* = *cached* | *exact*
	*exact* shares file locks between the host and the agent, at a cost in
	speed. The default is *cached*.

*history* = *hold* | *report*
	With *hold*, the default, a branch, a stash or an index that would bring
	unapproved guarded content waits for the review of that content, and git's
	objects are verified. With *report* all of them pass, and *wgctl status*
	names those that carry such content.

*guard* = _pattern_...
	Holds changes to these paths, inside installed packages too.

*guard-file* = _pattern_...
	As *guard*, but not for what lies within a folder of that name.

*allow* = _pattern_...
	Lets writes to these paths through, and shows them if they are hidden. It
	overrides the lines before it and the repository's file, but no later line
	and no rule that an earlier layer locked.

*private* = _pattern_...
	The agent reads back what it writes here. The host never gets it, and nobody
	is asked.

*packages* = _pattern_...
	Folders of installed packages. Within them the built-in patterns do not
	apply and references are not followed, unless the folder lies in a guarded
	one. Built in: _node_modules_.

*inert-key* = _key_...
	Further git config keys that reach the host without review, such as
	_branch.\*.note_.

*system-path* = _path_...
	Places outside the workspace that a symlink may lead into without review.
	Built in: _/usr_, _/bin_, _/sbin_, _/lib_, _/lib32_, _/lib64_, _/libx32_,
	_/nix/store_ and _/dev/null_.

*notify* = _command_
	A shell command that runs when a change is held.

## Secrets

*hide* = _pattern_...
	Keeps the host's files at these paths out of the agent's view, and those of
	the workspace that they are symlinks to. Within a Python environment, only a
	pattern with a slash or without a wildcard applies.

*hide-file* = _pattern_...
	As *hide*, but not for what lies within a folder of that name.

*hide-by-content* = _pattern_...
	As *hide-file*, for files that hold a private key or a literal token.

*reveal* = _pattern_...
	Shows files that earlier lines or the repository's file hide. Unlike
	*allow*, it lifts no guard.

## The sandbox

*allow-host* = _host_...
	Hosts that *wgctl run* may reach: a name, _\*.suffix_, an address or
	_address/bits_. Add _:port_ or _:\*_ for ports other than 80 and 443.

*forward* = _port_...
	Services of the host's that the sandbox may reach on its own localhost:
	_port_, or _inside:host:port_.

*env* = _name_...
	Environment variables to pass in.

*key* = _name_[@_host_[:_port_]]...
	Variables that get a stand-in, which is swapped for the real value only
	towards that host. One that is not set is passed over.

*timeout* = _time_|off, *memory* = _size_|off, *processes* = _number_|off
	The limits of a run. Any layer may lower one. A repository cannot raise one,
	and under a lock no later layer can.

*ro* = _path_...
	Folders to show read-only. A path starts with _/_ or _~/_.

*setup* = _path_...
	Further files and folders beneath your home of which the sandbox's home gets
	fresh copies at each start, less their credentials.

*copy-setup* = on|off
	With _off_, the sandbox gets no copies of your agents' and package managers'
	settings. The default is _on_.

*fetch* = on|off
	Whether your own git fetches for the sandbox. The default is _on_.

*push* = _pattern_...
	The branches that the sandbox may push unasked, as with *wgctl run --push*.
	A lock on it also refuses the answers _run_ and _always_ to a push.

*ask-push* = on|off
	With _off_, a push that needs approval is refused. The default is _on_.

*ask-host* = on|off
	With _off_, a refused host does not become a question. The default is _on_.

*sign* = on|off
	Whether the sandbox's commits and tags are signed with your key, as with
	*wgctl run --sign*. The default is _off_.

## Budgets

A size is a number of bytes, or has one of the suffixes K, M, G and T, which are
powers of 1024. A time is in seconds, or has one of s, m, h, d and w.

*undo-size* = _size_ | *off*
	How much of the files that the agent deleted or overwrote is kept. The
	default is 1G.

*undo-expiry* = _time_
	How long they are kept. The default is 7d.

*undo-skip* = _pattern_...
	Paths that are not kept. Built in: _node_modules_ and common caches.

*log-size* = _size_
	The budget of the audit log. The default is 64M.

*read-ahead* = _size_ | *off*
	How much of the workspace's content a run reads into the kernel's cache
	before it is asked for. The default is 256M.

*quota-size* = _size_ | *off*++
*quota-files* = _number_ | *off*
	How much each user of a system mount may have waiting in requests. Writes
	that are being judged have the same allowance again. The default is *off*.

## Shared machines

A system mount (*wgctl mount --system*) always has *mode = deny* and
*coherence = exact*, reads no user's policy file, and hides no secrets.

*approvers* = _group_
	The group whose members may approve, grant and undo on a system mount, as
	root may. Nobody approves their own change or gains by their own grant.

*lock* = _name_...
	Keeps later layers from loosening these. See *LOCKS*.

# WORKSPACE SECTIONS

*[workspace]*, or *[workspace* _label_*]*, takes the keys of *[policy]* and:

*path* = _path_...
	The section applies if the workspace is one of these folders, after symlinks
	are resolved. It does not apply to a workspace beneath one.

It overrides the rest of its file, wherever it stands. A file may have many.

# RULE SECTIONS

*[rule* _name_*]* defines a rule, or adds to the one of that name.
*wgctl explain* shows the names. A rule takes *guard*, *guard-file*, *private*
and:

*why* = _sentence_
	Tells the reviewer who would run the file, and when.

*danger* = *1* | *2* | *3*
	3 runs unasked, 2 runs on an everyday command, and 1 is obeyed but not run.
	Review starts with the highest. The default is 2.

*except* = _pattern_...
	Lifts this rule alone, so _.claude/plans/AGENTS.md_ stays guarded as
	instructions. It does not lift a guard that a later layer added, nor one
	that matches twice along the path, as in _.idea/codeStyles/.idea_.

*afresh* = _pattern_...
	As *except*, for folders that are checkouts of their own: matching starts
	again within each.

*group* = _pattern_...
	Reviews each matching folder that this rule guards as one item.

*judge* = _judge_ _pattern_...
	Holds these files only if the change is not inert. The judges are *version*,
	*package-json*, *package-json-strict*, *pnpm-workspace*, *pyproject* and
	*editor-settings*. A file that two rules give different judges is guarded.

*private-inside* = _pattern_...
	As *private*, but only inside a folder that a pattern guards.

*private-untracked* = _pattern_...
	As *private*, but guarded if git tracks the file.

A *guard* or *private* line outside a rule belongs to a rule named after its
layer: *system-policy*, *user-policy*, *workspace-policy* or *command-line*.

# DATA SECTIONS

*[preset* _name_*]* says what an agent needs in the sandbox, *[git* _name_*]*
what is inert in git, and *[judge* _name_*]* what a judge lets through. They take
the keys that _presets.ini_, _git.ini_ and _judges.ini_ use in the source's
_policy/profiles/_. Lines add to the built-in ones. Only presets may have new
names.

# THE REPOSITORY'S FILE

A repository is untrusted, so _.writeguard.ini_ is guarded, must be a regular
file and can only tighten. It may use *guard*, *guard-file*, the three *hide*
keys, a stricter *profile*, *mode*, *coherence* or *history*, and rules of its
own with *why* and *danger*. Anything else is an error. Its rules never change an existing
rule, even one of the same name.

# LOCKS

A lock binds the layers after the file that sets it. *lock* takes:

a rule's name
	No later *allow* or *private* applies to the rule's paths, no grant lifts it
	except an approver's on a system mount,
	and later layers can only add guards to it. So that nothing gets around it,
	this also locks *afresh* and, for a built-in rule, *profile* and *packages*.
	A rule of git's also locks *inert-key* and *[git]*, a judged rule *[judge]*,
	and *symlink-out* locks *system-path*. The rule *secret* keeps hidden files
	hidden.

a key of *[policy]*
	Using the key later is an error, except to make *profile*, *mode*,
	*coherence* or *history* stricter. A lock on *allow-host*, *env* or *ro* also refuses the
	options of *wgctl run* that do the same: *--allow-host* and *--net host*,
	*--env*, *--ro* and *--share*. The lock on *allow-host* binds *forward* too,
	and that on *ro* binds *setup*. Lock *preset* along with these.

*git*, *judge*, *preset*
	The sections of that kind. *git* also locks all of git's rules.

*rules*
	Every rule so far.

*all*
	Every rule, key and kind of section.

*approvers* and the quotas are locked whenever the system's file sets them.

# LIMITS

A file has at most 256 KiB and a heading 49 bytes. A pattern has at most 1024
bytes and 32 parts. A policy has at most 5000 patterns, counting the built-in
ones and each leading folder of a guard.

# EXAMPLE

```
profile = strict
hide = /config/prod.yaml

[rule cron]
guard = /ops/cron.d
except = *.md
why = The nightly job runs these as root.
danger = 3

[workspace]
path = ~/src/app
allow = Makefile
allow-host = pypi.org files.pythonhosted.org
```

# SEE ALSO

*wgctl*(1), *gitignore*(5)
