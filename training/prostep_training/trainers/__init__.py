"""Train LoRA adapters: SFT, DPO, GRPO and verifiers."""
