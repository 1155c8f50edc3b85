#!/usr/bin/env bats
# Checkpoints that are spread over the ranks of a training run.
load helpers
load formats

D=$FIXTURES/distributed

@test "sharded tensors come out whole" {
	reads_as_expected "$D"
	reads_as "$D/step" "$D/step/.metadata"
	reads_as "$D/llama3" "$D"/llama3/consolidated.0{1,0}.pth
}

@test "a distributed checkpoint that lacks a part says which" {
	cp -r "$D/step" m
	fails "no tensor's name starts with the key 'mod'" ck-list --key mod m
	fails 'for a .distcp, give its folder' ck-list m/__0_0.distcp
	cp m/__0_0.distcp m/__1_0.distcp
	run ! ck-list m
	head -c 100 "$D/step/__1_0.distcp" >m/__1_0.distcp
	fails '__1_0.distcp: .*truncated' ck-list m
	rm m/__1_0.distcp
	fails "tensor 'model.*__1_0.distcp: No such file" ck-list m
	LC_ALL=C sed -i 's|__1_0.distcp|../_0.distcp|' m/.metadata
	fails "'../_0.distcp' is outside" ck-list m
	rm m/.metadata
	fails 'hidden file .metadata is missing' ck-list m
}

@test "a chunk must lie within its tensor" {
	cp -r "$D/step" m
	LC_ALL=C sed -i 's/K\x00K\x04\x86/K\x00K\x05\x86/' m/.metadata # columns 4 to 6 of 7 become 5 to 7
	fails 'one of its chunks lies outside its shape' ck-list m
}

@test "Meta's ranks must all be there, and be alike" {
	cp -r "$D/llama2" m
	exits 0 '^$' ck-list m
	exits 0 "one rank's slices" ck-list m/consolidated.00.pth
	cp "$D/llama3/consolidated.01.pth" m
	fails "'tok_embeddings.weight': .*01.pth does not have it in the same type and shape" ck-list m
	mv m/consolidated.0{1,2}.pth
	fails 'consolidated.01.pth is missing' ck-list m
	rm m/consolidated.02.pth
	fails 'one of 2 ranks, and consolidated.01.pth is missing' ck-list m
	for rank in 0 1; do
		ck-rename --sub w3=gate "$D/llama2/consolidated.0$rank.pth" | ck-pack-pt -o m/consolidated.0$rank.pth
	done
	fails "gate.weight': ck does not know along which axis" ck-list m
}

@test "a DeepSpeed folder is read if one file has the model, and otherwise named" {
	mkdir -p m/global_step9
	touch m/global_step9/zero_pp_rank_0_mp_rank_00_optim_states.pt
	cp "$FIXTURES/pytorch/views.pt" m/global_step9/mp_rank_00_model_states.pt
	reads_as "$FIXTURES/pytorch/views.pt" m/global_step9
	fails "DeepSpeed.*zero_to_fp32.py . OUT' in that folder" ck-list m
	mv m/global_step9/{,zero_pp_rank_0_}mp_rank_00_model_states.pt
	fails "DeepSpeed.*zero_to_fp32.py . OUT' in the folder above" ck-list m/global_step9
}
