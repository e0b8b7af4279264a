"""Exam questions on the decoder, sampling and the KV cache."""

from course_lib.exams import Fault, Grid, Number, Problem, Written, find_the_fault, question, table


@question(minutes=4)
def perplexity_by_hand(rng):
    mean = rng.randint(2, 6)
    a, b = rng.randint(0, mean - 1), rng.randint(1, mean - 1)
    bits = rng.sample([mean - a, mean + a, mean - b, mean + b], 4)
    worse = rng.choice([16, 256])
    factor = round(worse**0.25)
    return Problem(
        [
            "A language model gives these probabilities to the four correct next tokens of a text.",
            table({"prediction": range(4), "probability": [f"1/{2**bit}" for bit in bits]}),
        ],
        [
            Number("What is the perplexity?", 2**mean, 2),
            Number(
                f"What is the perplexity if the last probability becomes {worse} times smaller?",
                factor * 2**mean,
            ),
        ],
        rf"""The losses are {", ".join(map(str, bits))} times $\ln 2$, so their mean is
        ${mean} \ln 2$, and the perplexity is $2^{mean}$. It is the geometric mean of the inverse
        probabilities. So a factor of {worse} in one of four multiplies it by {factor}.""",
        given={"bits": bits, "worse": worse},
    )


@question(minutes=5)
def sampling_by_hand(rng):
    sizes, k = rng.sample(range(1, 8), 5), rng.randint(2, 3)
    kept = sorted(sizes, reverse=True)[:k]
    size = rng.choice(kept)
    token, squares = "ABCDE"[sizes.index(size)], sum(s**2 for s in kept)
    return Problem(
        [
            "A model has five tokens, with these logits for the next one.",
            table({"token": "ABCDE", "logit": [rf"$\ln {s}$" for s in sizes]}),
        ],
        [
            Number(
                f"With top-k sampling for $k = {k}$ and the temperature 1, what is the"
                " probability of"
                f" {token}?",
                size / sum(kept),
                1,
                2,
            ),
            Number(
                f"With top-k sampling for $k = {k}$ and the temperature 0.5, what is the"
                " probability"
                f" of {token}?",
                size**2 / squares,
                2,
                2,
            ),
        ],
        f"""Top-k keeps the {k} largest logits, and normalises again: {size}/{sum(kept)}. The
        temperature 0.5 doubles each logit, which squares its exponential: {size**2}/{squares}.""",
        given={"sizes": sizes, "k": k, "token": sizes.index(size)},
    )


@question(minutes=5)
def bytes_of_a_kv_cache(rng):
    layers, kv_heads = rng.choice([8, 12, 16, 20, 24]), rng.choice([2, 4, 8])
    heads, head_width = kv_heads * rng.choice([2, 4]), rng.choice([64, 128])
    batch, length = rng.randint(2, 5), rng.choice([1024, 2048, 4096])
    per_token = 2 * layers * kv_heads * head_width * 2
    size = batch * length * per_token / 2**20
    return Problem(
        f"""A decoder has {layers} blocks and the width {heads * head_width}. Each block has {heads}
        query heads and {kv_heads} key-value heads. It stores each number in 16 bits. One MiB is
        1024 × 1024 bytes.""",
        [Number(f"How many MiB is the KV cache for {batch} texts of {length} tokens?", size, 3)],
        f"""A head has the width {head_width}. Each token needs a key and a value in each block and
        each key-value head: 2 × {layers} × {kv_heads} × {head_width} numbers of 2 bytes, which is
        {per_token // 1024} KiB. Queries are not stored. There are {batch} × {length} tokens.""",
        given={"layers": layers, "heads": heads, "kv_heads": kv_heads, "head_width": head_width}
        | {"batch": batch, "length": length},
    )


@question(minutes=4)
def draw_the_mask_with_a_cache(rng):
    cached, new = rng.randint(2, 6), rng.randint(2, 4)
    cells = [[j <= cached + i for j in range(cached + new)] for i in range(new)]
    return Problem(
        f"""A decoder's KV cache holds {cached} tokens. We give it {new} new tokens in one forward
        pass. The keys are those of the cache, followed by those of the new tokens.""",
        [
            Grid(
                "Put a cross wherever the query may attend to the key.",
                cells,
                [f"new token {i}" for i in range(new)],
                [f"key {j}" for j in range(cached + new)],
            ),
            Number("How many pairs of a query and a key are allowed?", sum(map(sum, cells))),
        ],
        f"""New token $i$ is at position ${cached} + i$. It sees the whole cache, the new tokens
        before it, and itself. So the triangle ends in the lower right corner.""",
        given={"cached": cached, "new": new},
    )


@question(minutes=8)
def derive_the_saving_of_the_cache(rng):
    prompt, new = 10 * rng.randint(1, 9), rng.choice([10, 20, 30, 40])
    without, cached = prompt * new + new * (new - 1) // 2, prompt + new - 1
    return Problem(
        """A decoder reads a prompt of $P$ tokens, and generates $N$ new tokens, one in each forward
        pass. We count how many token vectors pass through one feed-forward layer in all.""",
        [
            Written(
                "Derive that count without a KV cache, and with one. Why does the cache leave the"
                " generated text unchanged?",
                [
                    "Without a cache: $P + (P + 1) + \\dots + (P + N - 1) = NP + N(N - 1)/2$.",
                    "With a cache: $P + N - 1$.",
                    "Says that under the causal mask, old keys and values do not depend on new"
                    " tokens.",
                ],
            ),
            Number(
                f"What is the count without a cache, for $P = {prompt}$ and $N = {new}$?", without
            ),
        ],
        f"""Without a cache, pass $t = 0, \\dots, N - 1$ reads $P + t$ tokens, which adds up to
        {without}. With a cache, the first pass reads the prompt, and each of the other $N - 1$
        passes reads one token: {cached}. The causal mask makes the earlier tokens' hidden states
        independent of later tokens, so the stored keys and values stay correct.""",
        given={"prompt": prompt, "new": new},
    )


@question(minutes=5)
def fault_in_generation(rng):
    code = """
    def generate(model, ids, steps, temperature):  # ids is (batch, length)
        for _ in range(steps):
            logits = model(ids)  # (batch, length, vocabulary)
            last = logits[:, -1]
            probabilities = (last / temperature).softmax(dim=-1)
            new = torch.multinomial(probabilities, 1)
            ids = torch.cat([ids, new], dim=1)
        return ids
    """
    faults = [
        Fault("model(ids)", "model(ids[:, -1:])", "The model sees only the last token."),
        Fault("logits[:, -1]", "logits[:, 0]", "It always predicts the text's second token."),
        Fault("last / temperature", "last * temperature", "The temperature works in reverse."),
        Fault(
            "(last / temperature).softmax(dim=-1)",
            "last.softmax(dim=-1) / temperature",
            "The temperature has no effect, since it scales all probabilities alike.",
        ),
        Fault("dim=-1", "dim=0", "The softmax runs over the batch, and not over the vocabulary."),
        Fault("[ids, new]", "[new, ids]", "The new token is put in front of the text."),
    ]
    purpose = "This function should continue texts by sampling at a temperature, with no KV cache."
    return find_the_fault(rng, purpose, code, faults)
