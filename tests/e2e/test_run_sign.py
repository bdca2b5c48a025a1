"""Signing outside the sandbox, with the real ssh-keygen and gpg."""

from __future__ import annotations

from remote_fixture import RemoteFixture

WORK = "git commit -q --allow-empty -m second; git tag -a -m tag v1"
VERIFY = "git verify-commit HEAD; git verify-tag v1"


class Signing(RemoteFixture):
    def with_ssh_key(self) -> None:
        self.host("""mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/sign
            echo "t@example.invalid $(cat ~/.ssh/sign.pub)" >"$S/signers"
            git config --global gpg.ssh.allowedSignersFile "$S/signers"
            git config -f ~/work gpg.format ssh; git config -f ~/work user.signingKey '~/.ssh/sign'
            git config --global "includeIf.gitdir:$WS/.path" ~/work""")

    def test_with_an_ssh_key(self) -> None:
        self.with_ssh_key()
        elsewhere = (
            "git init -q /tmp/r; cd /tmp/r; GIT_COMMITTER_NAME=x git commit -q --allow-empty -m unsigned"
        )
        said = self.inside(f"test ! -e ~/.ssh/sign; {WORK}; {elsewhere}", "--sign")
        self.assertNotRegex(said.stderr, "signingkey|gpg.format")
        self.host(VERIFY)
        self.assertEqual(self.logged("sign"), [("signed", "commit"), ("signed", "tag")])

    def test_with_a_gpg_key(self) -> None:
        self.host("gpg -q --batch --passphrase '' --quick-gen-key 't <t@example.invalid>' ed25519")
        self.policy("[policy]\nsign = on\n")
        self.inside(WORK)
        self.host(VERIFY)

    def test_only_a_commit_or_a_tag_of_the_users_is_signed(self) -> None:
        self.with_ssh_key()
        said = self.inside(
            r"""sign() { cat >/tmp/text; writeguard-sign -Y sign /tmp/text; }
            git cat-file commit HEAD | sign
            GIT_COMMITTER_NAME=other fails git commit -q --allow-empty -m second
            fails git commit -q --allow-empty -m second --author 'other <o@example.invalid>'
            git tag --no-sign -m tag v1; git cat-file tag v1 | sed 's/^tagger t/tagger o/' | fails sign
            printf 'certificate version 0.1\n\n' | fails sign
            git cat-file commit HEAD | sed '3a committer other <o@example.invalid> 1 +0000' | fails sign
            { git cat-file commit HEAD; printf '\0'; } | fails sign""",
            "--sign",
        )
        self.assertIn("only in the name of t <t@example.invalid>", said.stderr)
        self.assertEqual([rule for rule, _ in self.logged("sign")], ["signed"] + ["refused"] * 6)

    def test_nothing_is_signed_unless_the_run_asks_for_it(self) -> None:
        self.with_ssh_key()
        script = "git cat-file commit HEAD >/tmp/text; exec -a writeguard-sign wgctl -Y sign /tmp/text"
        self.assertIn("does not sign", self.inside(script, status=1).stderr)
