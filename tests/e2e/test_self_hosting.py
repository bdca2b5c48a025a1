"""This project's own everyday work, done through the mount."""

from __future__ import annotations

from fixture import CHECKOUT, Fixture


class SelfHosting(Fixture):
    command_timeout = 600
    test_timeout = 900

    def test_a_clone_is_configured_built_committed_and_collected(self) -> None:
        # From the files, not the history: a release tarball has none. Linters may be at work there.
        origin = self.scratch / "origin"
        origin.mkdir()
        self.host(
            """(cd "$FROM"; tar -c --exclude=__pycache__ .gitignore $(ls | grep -v ^build)) |
                tar --no-same-owner -x""",
            cwd=origin,
            env={"FROM": str(CHECKOUT)},
        )
        self.host("git init -q -b main .; git add -A; git commit -qm import", cwd=origin)
        self.host('rm -rf "$WS"; git clone -q --no-local origin "$WS"', cwd=self.scratch)

        self.mount()
        self.agent("""
            meson setup build -Dbuildtype=plain -Dtests=disabled
            ninja -C build policy/libbase.a
            git switch -qc work
            echo '/* A change. */' >>policy/base/path.c
            ninja -C build policy/libbase.a | grep path.c.o
            git commit -qam 'Change a file'
            git gc -q --prune=now
            test -z "$(git status --porcelain)"
        """)
        self.assertEqual(self.pending_paths(), [])
        self.unmount()

        fsck = self.host("git fsck --full --strict")
        self.assertEqual(fsck.stdout + fsck.stderr, "")
        self.assertEqual(self.host("git log --format=%s work").stdout, "Change a file\nimport\n")
        self.assertEqual(self.host("git status --porcelain").stdout, "")
        self.assertIn("count: 0\n", self.host("git count-objects -v").stdout)
        self.assertIn(" T wg_path_join\n", self.host("nm build/policy/libbase.a").stdout)
