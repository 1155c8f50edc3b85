load helpers

MODEL=$FIXTURES/cast/model.gguf
IMATRIX=$FIXTURES/cast/imatrix.gguf

# squared_errors FILE: the square of its relative RMSE against the model.
squared_errors() {
	{ ck-diff --json "$MODEL" "$1" || true; } | jq '.relative_rmse * .relative_rmse'
}

@test "--best gives the same types and a smaller error" {
	ck-cast q4_k_m "$MODEL" >usual.cks
	ck-cast --best q4_k_m "$MODEL" >best.cks
	equal "$(ck-list best.cks)" "$(ck-list usual.cks)"
	equal "$(jq -n "$(squared_errors best.cks) < 0.97 * $(squared_errors usual.cks)")" true
}

@test "--best follows the importance, and not the CPU or the threads" {
	ck-cast --best -j3 --imatrix "$IMATRIX" q3_k_m "$MODEL" >best.cks
	CK_ISA=scalar ck-cast --best -j1 --imatrix "$IMATRIX" q3_k_m "$MODEL" | cmp - best.cks
	ck-cast --imatrix "$IMATRIX" q3_k_m "$MODEL" >usual.cks
	ck-cast --best q3_k_m "$MODEL" >unweighted.cks
	exits 1 "" ck-diff --tolerance 0 best.cks usual.cks
	exits 1 "" ck-diff --tolerance 0 best.cks unweighted.cks
}

@test "--best leaves a type without a longer search as it is" {
	ck-cast q8_0 "$MODEL" >usual.cks
	ck-cast --best q8_0 "$MODEL" | cmp - usual.cks
}
