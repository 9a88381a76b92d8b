"""Language models and tokenizers that are built on the spot, with nothing downloaded."""

import json

import tokenizers
import torch
import transformers as hf

END, START = "</s>", "<s>"


def byte_tokenizer(texts, size=400, splits_words=True, starts=False):
    """Without `splits_words`, its tokens run over words and punctuation as no real one's do."""
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    bytewise = tokenizers.pre_tokenizers.ByteLevel
    core.pre_tokenizer = bytewise(add_prefix_space=False, use_regex=splits_words)
    core.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[END, START],
        initial_alphabet=bytewise.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(texts, trainer)
    if starts:
        core.post_processor = tokenizers.processors.TemplateProcessing(
            single=f"{START} $A {END}", special_tokens=[(END, 0), (START, 1)]
        )
    return _wrapped(core)


def piece_tokenizer(texts, size=420):
    """In the manner of SentencePiece: a mark for a space, also before a text, and spare bytes."""
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    core.train_from_iterator(
        texts, tokenizers.trainers.BpeTrainer(vocab_size=size - 258, show_progress=False)
    )
    learned = json.loads(core.to_str())["model"]
    pieces = [END, START, *(f"<0x{k:02X}>" for k in range(256)), *learned["vocab"]]
    numbers = {piece: k for k, piece in enumerate(pieces)}
    merges = list(map(tuple, learned["merges"]))
    core.model = tokenizers.models.BPE(numbers, merges, byte_fallback=True)
    steps = tokenizers.decoders
    core.decoder = steps.Sequence(
        [steps.Replace("▁", " "), steps.ByteFallback(), steps.Fuse(), steps.Strip(" ", 1, 0)]
    )
    return _wrapped(core)


def _wrapped(core):
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=END, bos_token=START, pad_token=END, padding_side="left"
    )


def network(kind, size):
    torch.manual_seed(0)
    shared = {"vocab_size": size, "eos_token_id": 0, "pad_token_id": 0, "bos_token_id": 1}
    match kind:
        case "gpt2":
            config = hf.GPT2Config(n_embd=16, n_layer=1, n_head=2, n_positions=512, **shared)
        case "llama":
            sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
            config = hf.LlamaConfig(num_hidden_layers=1, **sizes, **shared)
        case "mamba":
            config = hf.MambaConfig(hidden_size=8, state_size=2, num_hidden_layers=1, **shared)
        case "t5":
            sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_heads": 2, "num_layers": 1}
            config = hf.T5Config(decoder_start_token_id=1, **sizes, **shared)
            return hf.AutoModelForSeq2SeqLM.from_config(config).eval()
    config.initializer_range = 0.3  # So that the context matters.
    return hf.AutoModelForCausalLM.from_config(config).eval()
