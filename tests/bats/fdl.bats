#!/usr/bin/env bats
load helpers
load formats

F=$FIXTURES/containers

@test "a file reads by its layout" {
	equal "$(digest "$F/plain.fdl")" "$(cat "$F/plain.sha256")"
	equal "$(names "$F/plain.fdl")" 'a.bias a.weight b.weight c.weight d.weight'
}

@test "ck-pack-fdl sorts by name, and notes the metadata that is lost" {
	ck-pack-fdl "$F"/shards/model-0000{3,1,2}-of-00003.safetensors | cmp - "$F/plain.fdl"
	exits 0 'left out 1 metadata key' ck-pack-fdl "$F/plain.gguf" -o x
	cmp x "$F/plain.fdl"
}

@test "a dtype that f32 cannot hold is refused" {
	fails ck-cast ck-pack-fdl -q "$F/dtypes.safetensors" -o y
	[ ! -e y ]
}

@test "fdl refuses another version, and bytes after the end" {
	damaged "$F/plain.fdl" 4 '\x02'
	fails 'version 2' ck-list x
	damaged "$F/plain.fdl" 8 '\x04'
	fails 'after its last tensor' ck-list x
}

@test "a file cut anywhere is called truncated" {
	cut_is_truncated "$F/plain.fdl"
}
