"""Exam questions on the cost of inference, quantization and speculative decoding."""

from course_lib.exams import Number, Problem, Written, numbers, question, table


@question(minutes=5)
def speed_of_decoding(rng):
    billions, bits = rng.choice([1, 2, 5, 10]), rng.choice([8, 16])
    bandwidth, ratio = 100 * rng.randint(1, 8), rng.choice([20, 50, 100])
    size = billions * bits // 8
    return Problem(
        f"""A model has {billions} billion weights of {bits} bits. A chip reads {bandwidth} billion
        bytes a second from its memory, and does {bandwidth * ratio} billion FLOPs a second. One
        decoding step reads each weight once, and needs 2 FLOPs for each weight and each text in the
        batch. Ignore the KV cache. A step takes as long as the slower of reading and computing.""",
        [
            Number("How many tokens a second does it write for one text?", bandwidth / size),
            Number(
                "At which batch size do reading and computing take equally long?",
                ratio * bits / 16,
                2,
            ),
        ],
        f"""A step reads {size} billion bytes, which limits one text to {bandwidth}/{size} steps a
        second. The chip can do {ratio} FLOPs while it reads one byte. A weight is {bits // 8} of
        those bytes, and needs 2 FLOPs for each text. So the times are equal for
        {ratio * bits // 16} texts.""",
        given={
            "billions": billions,
            "bits": bits,
            "bandwidth": bandwidth,
            "flops": bandwidth * ratio,
        },
    )


@question(minutes=5)
def quantization_by_hand(rng):
    scale = rng.choice([0.1, 0.2, 0.5])
    code, offset = rng.choice([-5, -4, -3, -2, 2, 3, 4, 5]), rng.choice([-0.4, -0.2, 0.2, 0.4])
    weight = round(scale * (code + offset), 2)
    others = [round(scale * size, 2) for size in (rng.choice([-7, 7]), 0.6, -1.2)]
    group = rng.choice([16, 32, 64, 128])
    return Problem(
        f"""A group of weights is {numbers([weight, *others])}. We quantize it symmetrically to 4
        bits, with the whole numbers from −7 to 7 as codes. The weight with the largest absolute
        value gets the code 7 or −7, which sets the scale. Each weight is rounded to the nearest
        code.""",
        [
            Number("What is the code of the first weight?", code),
            Number("What is the first weight after we decode it again?", scale * code, 1, 2),
            Number(
                f"With groups of {group} weights, and a scale of 16 bits for each group, how"
                " many bits"
                " does a weight take on average?",
                4 + 16 / group,
                1,
                3,
            ),
        ],
        f"""The scale is {7 * scale:g}/7 = {scale}. The first weight divided by the scale is
        {code + offset:g}, which is rounded to {code}, and decoded as {scale * code:g}. The scales
        add 16/{group} bits to each weight.""",
        given={"weights": [weight, *others], "group": group},
    )


@question(minutes=6)
def speculative_acceptance(rng):
    while True:
        target = rng.sample(rng.choice([[4, 3, 2, 1], [5, 3, 1, 1], [6, 2, 1, 1]]), 4)
        draft = rng.sample(rng.choice([[4, 3, 2, 1], [5, 2, 2, 1]]), 4)
        excess = [max(0, p - q) for p, q in zip(target, draft, strict=True)]
        if sum(size > 0 for size in excess) == 2:
            break
    token = rng.choice([i for i in range(4) if excess[i]])
    return Problem(
        [
            r"""In speculative decoding, a token is sampled from the draft model's distribution $q$,
            and accepted with the probability $\min(1, p / q)$. After a rejection, a token is
            sampled so that the final token has the target model's distribution $p$.""",
            table(
                {"token": "ABCD", "$p$": [p / 10 for p in target], "$q$": [q / 10 for q in draft]}
            ),
        ],
        [
            Number(
                "With which probability is the drafted token accepted?", 1 - sum(excess) / 10, 2, 2
            ),
            Number(
                f"After a rejection, with which probability is {'ABCD'[token]} sampled?",
                excess[token] / sum(excess),
                2,
                2,
            ),
        ],
        rf"""A token is drafted and accepted with the probability $\min(p, q)$, and these add up to
        {1 - sum(excess) / 10:g}. A rejection must supply what is missing, $\max(0, p - q)$, which
        is {numbers(size / 10 for size in excess)}. We divide that by its sum.""",
        given={"target": target, "draft": draft, "token": token},
    )


@question(minutes=8)
def derive_the_tokens_of_a_round(rng):
    rate, drafted = rng.choice([0.2, 0.4, 0.5, 0.6, 0.8, 0.9]), rng.randint(2, 3)
    expected = sum(rate**i for i in range(drafted + 1))
    return Problem(
        """In one round of speculative decoding, the draft model proposes $k$ tokens. They are
        checked in order until one is rejected. Each is accepted with the probability $a$,
        independently. The target model then adds one token of its own, whether or not there was a
        rejection.""",
        [
            Written(
                "Derive the expected number of new tokens in a round. What is its limit for"
                " large $k$?",
                [
                    "Drafted token $i$, counted from 1, is kept with the probability $a^i$.",
                    r"Adds the target's token, and gets $1 + a + \dots + a^k$.",
                    "Gives the limit $1 / (1 - a)$.",
                ],
            ),
            Number(
                f"What is the expected number of new tokens for $a = {rate}$ and $k = {drafted}$?",
                expected,
                decimals=2,
            ),
        ],
        rf"""A drafted token is kept only if it and all before it are accepted. So the expectation
        is $\sum_{{i=0}}^{{k}} a^i = (1 - a^{{k+1}}) / (1 - a)$, which is {expected:g} here. It
        never exceeds $1 / (1 - a)$, so very long drafts are wasted.""",
        given={"rate": rate, "drafted": drafted},
    )


@question(minutes=5)
def parameters_of_a_mixture_of_experts(rng):
    width, factor = rng.choice([10, 20, 50, 100]), rng.choice([2, 4])
    experts, k = rng.choice([4, 8, 10, 16]), rng.randint(1, 3)
    expert, router = 2 * factor * width**2, width * experts
    return Problem(
        f"""A mixture-of-experts layer has the width {width} and {experts} experts. Each expert has
        two linear layers, with the hidden width {factor * width}. The router is one linear layer,
        and sends each token to {k} of the experts. There are no biases.""",
        [
            Number("How many parameters does the layer have?", experts * expert + router),
            Number("How many parameters are used for one token?", k * expert + router, 2),
        ],
        f"""An expert has 2 × {width} × {factor * width} = {expert} parameters, and the router has
        {width} × {experts} = {router}. A token uses the whole router and {k} of the experts.""",
        given={"width": width, "factor": factor, "experts": experts, "k": k},
    )
