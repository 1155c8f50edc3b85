#!/usr/bin/env bats
# The commands of docs/clusters.md, with an sshd of the test's own on loopback as both machines.
load ../bats/helpers
load ../bats/builds

SSH=$BATS_FILE_TMPDIR/ssh

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	wide_experts model
	ck-hf model | ck-cast q4_k_m | ck-pack-gguf -o whole.gguf
}

# On the far side, ck-hf notes each part that comes over ssh, and fails for one that has a file named "break-K".
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -r "$BATS_FILE_TMPDIR/model" .
	mkdir far near
	cat >far/ck-hf <<-END
		#!/bin/sh
		echo "\${2%/*}\${SSH_CONNECTION:+ by ssh}" >>started
		[ ! -e "break-\${2%/*}" ] && exec '$CK_BUILD/bin/ck-hf' "\$@"
	END
	chmod +x far/ck-hf
}

teardown() {
	[ -z "${server:-}" ] || kill "$server"
	[ -z "${made_jail:-}" ] || rmdir /run/sshd
}

has_verdict() {
	grep -qE 'Server listening|Cannot bind' "$SSH/log"
}

# Tries ports until sshd itself says that it has one, so that no other server is ever spoken to.
start_server() {
	local PATH=$PATH:/usr/sbin port
	needs parallel ssh ssh-keygen sshd
	rm -rf "$SSH" && mkdir "$SSH"
	ssh-keygen -q -t ed25519 -N '' -f "$SSH/host"
	ssh-keygen -q -t ed25519 -N '' -f "$SSH/user"
	if ((EUID == 0)) && [ ! -d /run/sshd ]; then
		mkdir /run/sshd && made_jail=1 # the empty folder that root's sshd confines itself to
	fi
	printf '%s\n' "ListenAddress 127.0.0.1" "HostKey $SSH/host" "AuthorizedKeysFile $SSH/user.pub" "PidFile none" \
		"AuthenticationMethods publickey" "StrictModes no" "UsePAM no" "PermitUserRC no" "DisableForwarding yes" \
		"SetEnv PATH=$PWD/far:$CK_BUILD/bin:/usr/bin:/bin HOME=$SSH" >"$SSH/sshd_config"
	for port in $(shuf -i 20000-32000 -n 20); do
		: >"$SSH/log"
		"$(command -v sshd)" -D -f "$SSH/sshd_config" -p "$port" -E "$SSH/log" 3>&- &
		await has_verdict || equal "$(cat "$SSH/log")" "Server listening"
		grep -q 'Server listening' "$SSH/log" && server=$! && break
	done
	[ -n "$server" ]
	echo "test $(cat "$SSH/host.pub")" >"$SSH/known"
	printf '%s\n' "HostName 127.0.0.1" "Port $port" "HostKeyAlias test" "UserKnownHostsFile $SSH/known" "BatchMode yes" \
		"IdentityFile $SSH/user" "IdentitiesOnly yes" "IdentityAgent none" >"$SSH/config"
	printf '#!/bin/sh\nexec %s -F %s "$@"\n' "$(command -v ssh)" "$SSH/config" >near/ssh
	chmod +x near/ssh
}

# block NUMBER: a text block of the page.
block() {
	awk -v wanted="$1" '$0 == "```" { inside = 0 } inside { print } $0 == "```text" { inside = ++seen == wanted }' \
		"$ROOT/docs/clusters.md"
}

run_block() {
	env -u PARALLEL -u PARALLEL_SSH PATH="$PWD/near:$PATH" PARALLEL_HOME="$PWD/near" HOME="$PWD/near" bash -c "$(block "$1")"
}

# recovers WHERE COMMAND...: one part fails, the rerun makes only that one, and the result is the unsplit file.
recovers() {
	touch break-3
	run ! "${@:2}"
	equal "$(sort started)" "$(printf "%s$1\n" 1 2 3 4)"
	[ ! -e model.q4_k_m.gguf ]
	rm break-3 started
	"${@:2}"
	equal "$(cat started)" "3$1"
	cmp model.q4_k_m.gguf "$BATS_FILE_TMPDIR/whole.gguf"
}

@test "GNU parallel, with a shared file system" {
	start_server
	recovers ' by ssh' run_block 1
}

@test "GNU parallel, with the parts sent back over ssh" {
	start_server
	recovers ' by ssh' run_block 2
}

# Slurm is not needed: each task of the array is the script, with its number.
array() {
	for k in 1 2 3 4; do
		env -u SSH_CONNECTION PATH="$PWD/far:$PATH" SLURM_ARRAY_TASK_ID=$k sh -c "$(block 3)" || true
	done
	ck-pack-gguf part*.cks -o model.q4_k_m.gguf
}

@test "the script of the Slurm job array" {
	recovers '' array
}
