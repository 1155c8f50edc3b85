#!/usr/bin/env bats
# The types that are wanted here are those of ComfyUI-GGUF's tools/convert.py and tools/lcpp.patch.
load helpers

# model PREFIX 'NAME SIZE...'...: makes model.safetensors, in bf16.
model() {
	local prefix=$1 line
	shift
	for line in "$@"; do echo "tensor $prefix${line%% *} w ${line#* }"; done >record
	rm -rf m
	"$CK_BUILD/tests/tools/unfold" record m
	ck-cast -q bf16 m | ck-pack-safetensors -o model.safetensors
}

flux() {
	model "$1" 'double_blocks.0.img_attn.proj.weight 8 256' 'double_blocks.0.img_attn.qkv.weight 24 256' \
		'double_blocks.0.img_attn.qkv.bias 24' 'final_layer.linear.weight 8 256' 'img_in.weight 2 256'
}

sdxl() {
	model '' 'label_emb.0.0.weight 8 256' 'middle_block.0.in_layers.2.weight 16 16 3 3' 'odd.weight 15 15 3 3'
}

types() {
	ck-list "$@" | cut -f2 | paste -sd' '
}

@test "ck-cast follows a diffusion model's rules only once ck-diffusion has named it" {
	flux ''
	equal "$(ck-cast -q q8_0 model.safetensors | types)" 'q8_0 q8_0 f32 q8_0 q8_0'
	exits 0 'the architecture is flux' ck-diffusion model.safetensors -o named.cks
	equal "$(ck-cast q4_k_m named.cks 2>notes | types)" 'q4_k q5_k f32 bf16 f32'
	[ ! -s notes ]
	equal "$(ck-cast --pure q4_k named.cks | types)" 'q4_k q4_k f32 bf16 f32'
	equal "$(ck-cast q4_k_s --rule 'final*=q8_0' named.cks | types)" 'q4_k q4_k f32 q8_0 f32'
}

@test "a whole checkpoint gives its denoiser, whatever the prefix" {
	flux ''
	ck-diffusion -q model.safetensors -o want.cks
	model first_stage_model. 'decoder.conv_in.bias 4'
	mv model.safetensors vae.safetensors
	for prefix in model.diffusion_model. diffusion_model. net.; do
		flux $prefix
		ck-extract model.safetensors vae.safetensors | ck-diffusion -o got.cks 2>notes
		equal "$(ck-list got.cks)" "$(ck-list want.cks)"
		grep -q "left out 1 tensor .* 'first_stage_model" notes
	done
}

@test "a video model gets its five dimensions back, and keeps leading ones, through a second cast too" {
	model '' 'blocks.0.ffn.2.weight 8 256' 'blocks.0.self_attn.norm_q.weight 256' 'head.modulation 1 2 1024' \
		'patch_embedding.weight 32 16 1 2 2' 'text_embedding.2.weight 8 256'
	ck-diffusion -q model.safetensors | ck-pack-gguf -o wan.gguf 2>notes
	ck-cast q4_0 wan.gguf 2>>notes | ck-pack-gguf -o q4.gguf 2>>notes
	[ ! -s notes ]
	equal "$(types q4.gguf)" 'q4_1 f32 f32 f32 bf16'
	equal "$(ck-list q4.gguf | cut -f3 | paste -sd' ')" '[8, 256] [256] [1, 2, 1024] [512, 1, 2, 2] [8, 256]'
	equal "$(ck-cast f32 q4.gguf | ck-pack-pt -q | ck-list | cut -f1,3)" "$(ck-list model.safetensors | cut -f1,3)"
}

@test "SDXL's convolutions go in rows of 256, and come back in every other format" {
	sdxl
	ck-diffusion -q model.safetensors | ck-pack-gguf -o sdxl.gguf
	equal "$(ck-list sdxl.gguf | cut -f3 | paste -sd' ')" '[8, 256] [9, 256] [15, 15, 3, 3]'
	ck-list --meta sdxl.gguf | grep -qxP 'comfy.gguf.orig_shape.middle_block.0.in_layers.2.weight\ti32\[4\]\t\[16, 16, 3, 3\]'
	equal "$(ck-cast q5_k_s sdxl.gguf | types)" 'bf16 q5_k bf16'
	for format in safetensors pt npz; do
		ck-cast f32 sdxl.gguf | "ck-pack-$format" -q -o "back.$format"
		equal "$(ck-list "back.$format")" "$(ck-cast f32 model.safetensors | ck-list)"
		equal "$(digest "back.$format")" "$(ck-cast f32 model.safetensors | digest)"
	done
	run -1 grep -q orig_shape back.safetensors
	equal "$(ck-diffusion -q --keep-shapes sdxl.gguf | ck-list)" "$(ck-list model.safetensors)"
}

@test "a shape that its tensor cannot take is refused" {
	sdxl
	ck-diffusion -q model.safetensors | ck-select --exclude 'middle*' | ck-rename -q --sub odd=middle_block.0.in_layers.2 -o bad.cks
	fails "bad.cks: key 'comfy.*' is not a shape" ck-pack-pt bad.cks -o out.pt
	[ ! -e out.pt ]
}

@test "an unknown model is refused unless it is named" {
	model '' 'some.weight 8 256'
	fails 'model.safetensors: .* not those of a diffusion model' ck-diffusion model.safetensors
	exits 2 "'llama' is no architecture" ck-diffusion --arch llama model.safetensors
	ck-diffusion -q --arch sd3 model.safetensors | ck-list --meta | grep -qxP 'general.architecture\tstring\tsd3'
	model '' 'transformer_blocks.0.attn.add_q_proj.weight 8 256'
	fails "diffusers' names" ck-diffusion model.safetensors
}
