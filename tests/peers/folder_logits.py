"""Saves the logits of each folder given as FOLDER.pt, and fails if a weight was missing or left over.

Run it with the peers' `quantizers` on PYTHONPATH to load compressed-tensors.
"""

import sys

import torch
import transformers

TOKENS = torch.arange(3, 19)[None]


@torch.no_grad()
def load(folder):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    assert not any(report.values()), (folder, report)
    return model, model(input_ids=TOKENS).logits


if __name__ == "__main__":
    for name in sys.argv[1:]:
        torch.save(load(name)[1], f"{name}.pt")
