#!/usr/bin/env bats
# Sharing the CPUs under make -j.
load helpers
load builds

export LARGE=$BATS_FILE_TMPDIR/large.safetensors

setup_file() {
	large_model "$LARGE" 16
}

first_two_cpus() {
	sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , '\n' |
		while IFS=- read -r from to; do seq "$from" "${to:-$from}"; done | sed -n 1,2p | paste -sd,
}

# The target `cast` stops ck-cast midway and notes how many threads it has started. Each `busy` target is another job
# that lasts until then, and is at work by the time that head has got rid of its bytes.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	[ -d /proc/self/task ] || skip "threads are counted in /proc"
	(($(nproc) > 1)) || skip "there is one CPU"
	needs taskset
	taskset -pc "$(first_two_cpus)" $BASHPID >/dev/null
	cat >Makefile <<-'END'
		cast:
		>for job in $(filter busy%,$(MAKECMDGOALS)); do until [ -e $$job.ready ]; do sleep 0.02; done; done
		>$(PLUS)sh -c 'echo $$$$ >pid; exec ck-cast -q $(FLAGS) q8_0 "$$LARGE"' | { head -c 100; sleep 0.1; \
			head -c 16000000; ls /proc/$$(cat pid)/task | wc -l >threads; $(MEANWHILE) cat; } | ck-pack-gguf -o out.gguf
		busy%:
		>{ head -c 2000000 "$$LARGE"; touch $@.ready; until [ -e threads ]; do sleep 0.02; done; } | ck-list 2>$@.log || true
	END
	sed -i 's/^>/\t/' Makefile
}

# threads ARG...: make has nothing to say, as it would of a lost or extra token.
threads() {
	rm -f threads ./*.ready
	make -s PLUS=+ "$@" 2>&1 || echo failed
	cat threads
}

@test "a stage takes the job slots that are free, and no more" {
	needs_linux "a way to open the pipe of make 4.3 anew"
	equal "$(threads -j2 cast)" 2
	equal "$(threads -j2 busy1 cast)" 1
	equal "$(threads -j2 busy1 cast FLAGS=-j3)" 3
}

@test "without a limit, ck's jobs count among themselves" {
	equal "$(threads -j cast)" 2
	equal "$(threads -j busy1 busy2 cast)" 1
}

@test "without -j, a stage is free; without make's descriptors, it has one thread" {
	equal "$(threads cast)" 2
	rm threads
	MAKEFLAGS='-j2 --jobserver-auth=8,9' sh -c "$(make -n cast)" 8< <(echo ++) 9> >(cat)
	equal "$(cat threads)" 1
}

# A jobserver as make 4.4 has it, with one free slot.
serve_slot() {
	mkfifo slots
	exec 8<>slots
	printf x >&8
	SERVED="-j2 --jobserver-auth=fifo:$PWD/slots"
}

slot_is_taken() {
	! read -rt 0 <&8
}

one_slot_is_free() {
	printf . >&8
	read -r -d . left <&8
	equal "$left" x
}

@test "a stage that is killed gives its slots back" {
	serve_slot
	mkfifo input
	MAKEFLAGS=$SERVED ck-cast -q q8_0 input -o out.cks 3>&- &
	exec 9>input
	ck-extract "$LARGE" | { head -c 1000000 && sleep 0.2 && head -c 40000000; } >&9
	await slot_is_taken
	kill $!
	wait $! || equal $? 143
	one_slot_is_free
}

@test "a stage that waits for the next holds no slot" {
	serve_slot
	MAKEFLAGS=$SERVED sh -c "$(make -n cast MEANWHILE='timeout 10 head -c1 slots >token; cat token >slots;')"
	equal "$(cat threads) $(cat token)" "2 x"
	one_slot_is_free
}
